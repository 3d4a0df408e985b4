"""Three features of a project with a dev server, each from `new` to its merge."""
from __future__ import annotations

import json
import urllib.request

from scratch import until

from . import processes
from .claude import Claude
from .model import Call


def from_new_to_merged(claude: Claude) -> str:
    claude.start()
    claude.write(".gitconfig", "[user]\nname = u\nemail = u@localhost\n")
    claude.run("sh", "-c", "cd ~/project; git init -q; mkdir node_modules; printf '.env\\nnode_modules/\\n' >.gitignore; echo KEY=1 >.env; "
                           "echo shop >index.html; git add .; git commit -qm first")
    claude.configure('[[repos]]\npath = "~/project"\ncopy = [".env"]\nlink = ["node_modules"]\n'
                     'setup = "echo PORT=$SUPERVISE_PORT >>.env"\nflags = ["--dangerously-skip-permissions"]')
    ids = {}
    for name in "cart", "login", "search":
        cue = claude.model.cue(Call("Bash", {"command": f"echo {name} >{name}.html; git add -A; git commit -qm 'Add {name}'"}),
                               Call("Bash", {"command": "python3 -m http.server -b 127.0.0.1 $SUPERVISE_PORT", "run_in_background": True}))
        claude.pane = json.loads(claude.run("supervise", "new", "--json", "--worktree", name, "--prompt", cue))["pane"]
        claude.reaches("done")
        until("its changes are counted", lambda: (claude.agent(claude.pane)["changes"] or {}).get("commits") == 1, step=0.2)
        agent = claude.agent(claude.pane)
        with urllib.request.urlopen(f"http://127.0.0.1:{agent['ports'][0]}/{name}.html") as page:
            assert page.read().decode().strip() == name and agent["changes"]["files"] == 1, agent
        ids[name] = agent["id"]
    rows = claude.run("supervise", "status")

    # The last one crashes, and its worktree is moved before it comes back.
    processes.kill([agent["pid"]])
    until("it is lost", lambda: ids["search"] in claude.lost(), step=0.2)
    claude.run("supervise", "cleanup", "--processes")
    claude.run("git", "-C", str(claude.home / "project"), "worktree", "move", "../project-search", "../project-moved")
    claude.resume(ids["search"])
    claude.run("supervise", "ask", ids["search"], "--timeout", "60", "still there?")
    assert cue in claude.model.conversations[-1]

    for name, flags in ("cart", []), ("login", ["--squash"]), ("search", []):
        assert f"+{name}" in claude.run("supervise", "diff", name)
        claude.run("supervise", "worktree", "merge", name, *flags)
        assert (claude.home / f"project/{name}.html").exists()
    assert "no worktrees" in claude.run("supervise", "worktree", "list") and not any(agent["ports"] for agent in claude.agents())
    return rows
