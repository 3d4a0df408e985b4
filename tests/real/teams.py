"""Nothing of a finished Claude Code team is left, and nothing else is touched."""
from __future__ import annotations

from scratch import is_alive, until

from . import processes
from .claude import Claude
from .model import Call

CHILD = "sleep 1000"


class Team:
    """A lead, two teammates of which one has a background child, and a pane of the user's in the same window."""

    def __init__(self, lead: Claude) -> None:
        self.lead = lead
        lead.start()
        with_child = lead.model.cue(Call("Bash", {"command": CHILD, "run_in_background": True}))
        self.panes = lead.spawn({"builder": with_child, "reader": lead.model.cue()})
        self.neighbour = lead.tmux("split-window", "-dP", "-F#{pane_id}", "-t", min(self.panes),
                                   "stty raw; exec cat >~/neighbour")

        roots = [pid for pane, pid in lead.panes().items() if pane in self.panes]
        until("the background child runs", lambda: CHILD in processes.under(*roots).values(), step=0.1)
        self.pids = {*roots, *processes.under(*roots)}
        until("status lists the teammates, and no others", lambda: self.listed() == self.panes, step=0.1)
        assert {lead.agent(pane)["name"] for pane in self.panes} == {"builder", "reader"}

    def listed(self) -> set[str]:
        return {agent["pane"] for agent in self.lead.agents() if agent["role"] == "teammate"}

    def is_gone(self) -> bool:
        return not self.panes & self.lead.panes().keys() and not any(map(is_alive, self.pids))

    def goes(self) -> str:
        took = until(f"panes {sorted(self.panes)} and processes {sorted(self.pids)} are gone", self.is_gone, step=0.05)
        until("status drops the teammates", lambda: not self.listed(), step=0.1)
        assert {self.lead.pane, self.neighbour} <= self.lead.panes().keys(), "a pane of the user's was closed"
        assert not self.lead.read("neighbour"), "a pane of the user's was typed into"
        return f"{len(self.panes)} panes and {len(self.pids)} processes gone after {took:.1f} s"


def lead_killed(lead: Claude) -> str:
    team = Team(lead)
    processes.kill([lead.pid()])
    return f"{team.goes()}, with the default orphan_grace"


def team_deleted(lead: Claude) -> str:
    team, pid = Team(lead), lead.pid()
    lead.delete_team()
    figures = team.goes()
    assert is_alive(pid), "the lead was stopped with its team"
    return figures


def draft_outlives_lead(lead: Claude) -> str:
    team = Team(lead)
    mate, other = sorted(team.panes)
    lead.tmux("send-keys", "-t", mate, "-l", "half a thought")
    until("the draft shows", lambda: "half a thought" in lead.screen(mate))
    processes.kill([lead.pid()])
    until("one teammate goes, and the other waits", lambda: other not in lead.panes() and "holds a draft" in lead.log())
    assert "half a thought" in lead.screen(mate), "the draft was lost"
    lead.tmux("send-keys", "-t", mate, "C-u")
    return f"{team.goes()}, once the draft was cleared"


def worktree_outlives_stop(agent: Claude) -> str:
    agent.write("project/.gitignore", ".env\n")
    for command in "init -q", "add .", "-c user.name=x -c user.email=x@example.invalid commit -qm first":
        agent.run("git", "-C", str(agent.home / "project"), *command.split())
    agent.start("--permission-mode default --worktree job")
    agent.prompt()
    agent.reaches("done", "idle")
    pid, ignored = agent.pid(), "project/.claude/worktrees/job/.env"
    agent.write(ignored, "typed by hand")
    agent.run("supervise", "stop", agent.pane)
    assert not is_alive(pid), "it still runs"
    assert agent.read(ignored) == "typed by hand", "the worktree was removed"
    return "its ignored file is kept"
