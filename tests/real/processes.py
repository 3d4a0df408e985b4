"""Finds a scenario's processes by descent, so that nothing else on the machine can be mistaken for one."""
from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from typing import Iterable

from scratch import until

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """On Linux, keeps what detaches itself (the watcher, a client's daemon) among our descendants."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def under(*roots: int) -> dict[int, str]:
    """The command line of each living descendant, by pid, parents first."""
    with subprocess.Popen(["ps", "-Awwo", "pid=,ppid=,stat=,args="], stdout=subprocess.PIPE, text=True,
                          errors="replace") as ps:
        rows = [line.split(None, 3) for line in ps.communicate()[0].splitlines()]
    living = [(int(row[0]), int(row[1]), row[3]) for row in rows if len(row) == 4 and not row[2].startswith("Z")]
    found: dict[int, str] = {}
    parents = set(roots)
    while children := {pid: command for pid, parent, command in living if parent in parents and pid != ps.pid}:
        found.update(children)
        parents = set(children)
    return found


def kill(pids: Iterable[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def freeze_and_kill(pids: set[int]) -> None:
    """As at a power cut, none of them sees another go."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP)
    kill(pids)
    # A client that finds a pid in a lock file would take a zombie for the lock's living owner.
    until("they are all gone", lambda: all(map(is_reaped, pids)))


def is_reaped(pid: int) -> bool:
    with contextlib.suppress(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False
