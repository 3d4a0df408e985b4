"""Clients from npm, one folder for each version, kept between runs."""
from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "supervise-tests"
RECENT_NODE = CACHE / "node-26"


class Package(NamedTuple):
    name: str
    needs_scripts: bool = True  # they run with the real home, so they are left out where that works
    program_folder: str = "node_modules/.bin"  # a pattern
    needs_recent_node: bool = False

    def node_folders(self) -> list[Path]:
        """Where its own Node is, if the system's may be too old."""
        return [RECENT_NODE / "bin"] * self.needs_recent_node

    def folder(self, version: str) -> Path:
        return CACHE / f"{self.name.rpartition('/')[2]}-{version}"

    def programs(self, version: str) -> Path:
        return min(self.folder(version).glob(self.program_folder))

    def newest(self) -> str:
        command = ["npm", "view", self.name, "version"]
        return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()

    def install(self, version: str) -> None:
        if self.needs_recent_node and not (RECENT_NODE / "bin/node").exists():
            if not shutil.which("micromamba"):
                sys.exit(f"{self.name} needs Node 26; install micromamba, or put that Node in {RECENT_NODE}")
            subprocess.run(["micromamba", "create", "-y", "-q", "-p", str(RECENT_NODE), "-c", "conda-forge", "nodejs=26"], check=True)
        env = {**os.environ, "PATH": ":".join([*map(str, self.node_folders()), os.environ["PATH"]])}
        # An interrupted install can leave a program that does not run, so its presence proves nothing.
        finished = self.folder(version) / "installed"
        if finished.exists():
            return
        release = f"{self.name}@{version}"
        print(f"installing {release} in {finished.parent}", flush=True)
        command = ["npm", "install", "--no-audit", "--no-fund", "--prefix", str(finished.parent), release]
        command += ["--ignore-scripts"] * (not self.needs_scripts)
        for _attempt in range(2):
            done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            if done.returncode == 0:
                return finished.touch()
        sys.exit(f"{done.stderr}npm failed twice to install {release}")
