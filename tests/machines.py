"""More machines for a scratch user. Each has its own host name, processes, home and tmux, and a real sshd."""
from __future__ import annotations

import contextlib
import os
import re
import select
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
from pathlib import Path

from scratch import Scratch

SSHD = "/usr/sbin/sshd"


def prepare() -> str | None:
    """Call it once, after `isolate`. It says why there can be no machines here, if that is so."""
    if not (os.path.exists(SSHD) and shutil.which("ssh")):
        return "it needs OpenSSH's client and server"
    if not os.environ.get("ISOLATED") or Path("/proc/self/uid_map").read_text().split()[2] == "1":
        return "it needs Linux's namespaces, and sshd needs root"
    subprocess.run(["mount", "-t", "tmpfs", "scratch", "/run"], check=True)
    os.mkdir("/run/sshd")
    # OpenSSH takes the home folder from the password file, whatever $HOME says.
    entry = f"root:x:0:0:root:{tempfile.mkdtemp(dir='/run')}:/bin/bash"
    Path("/run/passwd").write_text(re.sub(r"(?m)^root:.*$", entry, Path("/etc/passwd").read_text()))
    subprocess.run(["mount", "--bind", "/run/passwd", "/etc/passwd"], check=True)
    return None


def make_key(path: Path) -> str:
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


class Cable(socketserver.ThreadingTCPServer):
    """Carries each connection to an sshd of its own. While frozen it keeps its connections, and what is sent."""

    daemon_threads = True

    def __init__(self, sshd: list[str]) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.sshd, self.is_plugged, self.flowing = sshd, True, threading.Event()
        self.connections: list[int] = []
        self.flowing.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def freeze(self) -> None:
        self.flowing.clear()

    def cut(self) -> None:
        self.is_plugged = False
        self.flowing.set()

    def mend(self) -> None:
        self.is_plugged = True
        self.flowing.set()

    def processes(self) -> list[int]:
        """Each sshd, and all that runs below it."""
        found = list(self.connections)
        for pid in found:
            found.extend(int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split())
        return found

    def finish_request(self, request: socket.socket, client_address: object) -> None:
        if not self.is_plugged:
            return
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        far, its_end = socket.socketpair()
        with its_end:
            sshd = subprocess.Popen(self.sshd, stdin=its_end, stdout=its_end, stderr=subprocess.DEVNULL, env={})
        self.connections.append(sshd.pid)
        with contextlib.suppress(OSError), far:
            while self.is_plugged:
                for end in select.select([request, far], [], [], 0.2)[0]:
                    if not (self.flowing.wait() and self.is_plugged and (data := end.recv(65536))):
                        raise ConnectionResetError
                    (far if end is request else request).sendall(data)
        threading.Thread(target=sshd.wait, daemon=True).start()


class Machine(Scratch):
    """`ssh NAME` reaches it from `near`. As on most machines, only a login shell finds its supervise, and prints a line first."""

    def __init__(self, near: Scratch, name: str = "far") -> None:
        init = f"hostname {name}; echo; while :; do sleep 1000; done"
        self.holder = subprocess.Popen(["unshare", "-upf", "--mount-proc", "--kill-child", "sh", "-c", init], stdout=subprocess.PIPE)
        self.holder.stdout.readline()
        spaces = f"/proc/{self.holder.pid}/ns"
        self.enter = ["/usr/bin/nsenter", f"--uts={spaces}/uts", f"--pid={spaces}/pid_for_children", f"--mount={spaces}/mnt"]
        super().__init__(near.home / "bin/supervise")
        self.name = name
        self.write(".bash_profile", self.read(".bash_profile") + "[ -t 1 ] || printf 'Welcome back.'\n")
        if not near.read("key"):
            make_key(near.home / "key")
            near.script("bin/ssh", f'exec {shutil.which("ssh")} -F {near.home}/ssh_config "$@"')
        self.write("authorized_keys", near.read("key.pub"))
        options = [f"AuthorizedKeysFile={self.home}/authorized_keys", "StrictModes=no", "PasswordAuthentication=yes",
                   f"SetEnv=HOME={self.home} TMUX_TMPDIR={self.home} LANG=C.UTF-8"]
        self.cable = Cable([*self.enter, SSHD, "-i", "-f", "/dev/null", "-h", f"{self.home}/host_key", *(f"-o{o}" for o in options)])
        near.write("known_hosts", f"{near.read('known_hosts')}{name} {make_key(self.home / 'host_key')}")
        near.write("ssh_config", f"{near.read('ssh_config')}Host {name}\nHostName 127.0.0.1\nPort {self.cable.server_address[1]}\n"
                   f"HostKeyAlias {name}\nIdentityFile {near.home}/key\nUserKnownHostsFile {near.home}/known_hosts\n")

    def launcher(self) -> list[str]:
        return [*self.enter, f"--wd={self.home}/project"]

    def __exit__(self, *failure: object) -> None:
        try:
            super().__exit__(*failure)
        finally:
            self.cable.cut()
            self.cable.shutdown()
            self.cable.server_close()
            self.holder.kill()
            self.holder.communicate()


def listed(*machines: Machine) -> str:
    """The configuration that names them."""
    return "".join(f'[[hosts]]\nname = "{machine.name}"\n' for machine in machines)
