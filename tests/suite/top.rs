//! `top` at 80 by 24, by its keys.

use crate::support::*;

struct Top<'a>(&'a World, String);

impl<'a> Top<'a> {
    fn open(w: &'a World) -> Self {
        Self::sized(w, "", "-x80")
    }

    fn sized(w: &'a World, flags: &str, width: &str) -> Self {
        let pane =
            w.tmux(&["new-session", "-dP", "-F#{pane_id}", width, "-y24", &format!("supervise top {flags}")]);
        w.tmux(&["resize-window", "-t", &pane, width, "-y24"]);
        w.sees(&pane, "?");
        Self(w, pane)
    }

    #[track_caller]
    fn press(&self, keys: &[&str], sign: &str) {
        self.0.tmux(&[&["send-keys", "-t", &self.1], keys].concat());
        self.0.sees(&self.1, sign);
    }
}

#[test]
fn an_agent_is_found_renamed_messaged_and_answered() {
    let w = World::with_config("[approvals]\nenabled = true");
    let (api, docs) = (w.called("api", "status"), w.called("docs", "status"));
    let top = Top::open(&w);
    top.press(&["?"], "interrupt its turn");
    top.press(&["q", "/", "docs", "Enter", "r"], "New name for docs");
    top.press(&["docs2", "Enter"], "is now called docs2");
    top.press(&[], "─ docs2");
    top.press(&["m", "npm i @angular/core"], "To docs2");
    top.press(&["Enter"], "docs2");
    eventually("it arrives as typed", || docs.prompts() == ["npm i @angular/core"]);

    docs.request(json!({"tool_name": "Bash", "tool_input": {"command": "make"}}));
    top.press(&[], "Bash: make");
    top.press(&["d", "r", "use just", "Enter"], "denied");
    assert!(docs.decision()["message"].to_string().contains("use just"));
    let questions = ["Which one?", "And then?"]
        .map(|text| json!({"question": text, "options": [{"label": "Left"}, {"label": "Right"}]}));
    docs.request(json!({"tool_name": "AskUserQuestion", "tool_input": {"questions": questions}}));
    top.press(&[], "Which one?");
    top.press(&["a", "2", "Enter", "1", "Enter"], "answered");
    assert_eq!(
        docs.decision()["updatedInput"]["answers"],
        json!({"Which one?": "Right", "And then?": "Left"})
    );
    assert!(api.is_untouched());
}

#[test]
fn an_agent_is_started_and_a_lost_one_resumed() {
    let w = World::with_resumable_client();
    let [(earlier, earlier_id), (agent, id)] = [(); 2].map(|()| w.working_agent("claude"));
    w.crash(&earlier);
    w.tmux(&["kill-pane", "-t", &earlier.pane]);
    w.crash(&agent);
    let top = Top::open(&w);
    top.press(&["R"], "enter resumes this one");
    top.press(&["Enter"], "is back");
    assert_eq!(w.lost(), [earlier_id]);
    eventually("it is back", || w.by_id(&id)["state"] == "idle");
    assert_eq!(w.by_id(&id)["name"], format!("project-{}", &id[..4]));
    top.press(&["n", "Enter", "fresh", "Enter", "Enter", "begin", "Enter"], "started fresh");
    let fresh = || w.agents().into_iter().find(|agent| agent["name"] == "fresh");
    eventually("it has its prompt", || fresh().is_some_and(|agent| agent["last_prompt"] == "begin"));
}

#[test]
fn the_preview_wraps_what_is_wider_than_it() {
    let w = World::new();
    let agent = w.called("api", "status");
    agent.ask("draft", format!("{}the far end", "word ".repeat(20)));
    Top::open(&w).press(&[], "the far end");
}

#[test]
fn a_turn_is_interrupted_only_on_confirmation() {
    let w = World::new();
    let agent = w.called("api", "status");
    agent.show("busy", "busy");
    let top = Top::open(&w);
    top.press(&[], "working");
    top.press(&["i"], "Interrupt api");
    assert!(agent.is_untouched());
    top.press(&["y"], "interrupted api");
}

#[test]
fn an_agent_is_stopped_only_on_confirmation_and_pasted_text_is_no_keys() {
    let w = World::new();
    let agent = w.called("api", "status");
    let top = Top::open(&w);
    top.press(&["s"], "Stop api");
    w.tmux(&["set-buffer", "y", ";", "paste-buffer", "-p", "-t", &top.1]);
    top.press(&["n", "?"], "interrupt its turn");
    top.press(&["q", "s"], "Stop api");
    assert!(agent.is_untouched());
    top.press(&["y"], "stopped");
}

#[test]
fn no_single_key_approves_and_none_with_ctrl_and_a_yes_allows_no_more_than_was_shown() {
    let w = World::with_config("[approvals]\nenabled = true");
    let agent = w.called("api", "status");
    agent.request(crate::answering::make_with_offer());
    let top = Top::open(&w);
    top.press(&[], "Bash: make");
    top.press(&["d", "C-y", "a", "y"], "approved");
    assert_eq!(agent.decision(), json!({"behavior": "allow"}));

    agent.request(json!({"tool_name": "Bash", "tool_input": {"command": "halt"}}));
    top.press(&[], "Bash: halt");
    top.press(&["d", "A", "y", "?"], "interrupt its turn");
    let other = w.called("docs", "status");
    crate::mcp::from(&other, "propose_stop", json!({"target": agent.pane}));
    top.press(&["q"], "1 proposal: press p");
    top.press(&["p"], "a approve  d deny");
    top.press(&["y", "?"], "interrupt its turn");
    top.press(&["q", "d", "y"], "denied");
    assert_eq!(agent.decision()["behavior"], "deny");
}

#[test]
fn a_diff_is_shown_and_then_merged() {
    let w = crate::worktrees::repository();
    let (agent, _) = crate::worktrees::start(&w, "project", "--worktree");
    w.sh("cd ~/project-job && echo reviewed >file && git commit -qam work").ok();
    let top = Top::open(&w);
    top.press(&["D"], "+reviewed");
    top.press(&["m"], "stop its agent");
    top.press(&["y"], "merged 1 commit");
    assert!(w.read("project/file") == "reviewed\n" && agent.is_gone());
}

#[test]
fn teams_have_headings_a_wide_window_has_more_columns_and_it_can_stay() {
    let w = World::new();
    let lead = w.called("api", "status");
    let _others = (lead.mate(Mate::Current, "alpha", "status"), w.called("docs", "status"));
    w.attach();
    let top = Top::sized(&w, "--stay", "-x200");
    top.press(&[], "team @api");
    top.press(&[], "MEMORY");
    top.press(&["/", "docs", "Enter", "u"], "1 done");
    top.press(&["Enter", "?"], "mark it as unread");
    eventually("it has been looked at", || w.agents().iter().all(|agent| agent["unread"] == false));
}

#[test]
fn the_line_is_edited_as_in_a_shell_and_keeps_a_pasted_newline() {
    let w = World::new();
    let agent = w.called("api", "inbox");
    let top = Top::open(&w);
    top.press(&["m", "run tests wrong", "C-w", "C-a", "now ", "C-e", "Left"], "now run tests│");
    w.tmux(&["set-buffer", ":\nall", ";", "paste-buffer", "-p", "-t", &top.1]);
    top.press(&["C-k"], "tests:↵all_");
    top.press(&["Enter"], "api");
    eventually("it arrives", || agent.prompts().concat().contains("now run tests:\nall"));
}

#[test]
fn the_preview_scrolls_and_leaves_out_a_side_panel() {
    let w = World::new();
    let agent = w.called("api", "status");
    w.tmux(&["resize-window", "-t", &agent.pane, "-x120", "-y40"]);
    let rows: String = (0..39).map(|n| format!("{:<60}│ beside\r\n", format!("row {n}."))).collect();
    agent.ask("print", format!("\r\n{rows}"));
    let top = Top::open(&w);
    top.press(&[], "row 38.");
    assert!(!w.screen(&top.1).contains("beside") && !w.screen(&top.1).contains("row 5."));
    top.press(&["PPage", "PPage"], "row 5.");
    top.press(&["NPage", "NPage"], "row 38.");
}

#[test]
fn a_new_agent_gets_the_client_and_the_worktree_that_were_chosen() {
    let w = World::with_resumable_client();
    w.make_repository();
    w.script("bin/codex", "exit 1");
    let top = Top::open(&w);
    top.press(&["n", "C-u", "~/project", "Enter", "cart", "Enter"], "claude, codex");
    top.press(&["Enter", "y", "Enter", "Enter"], "started cart");
    eventually("it is on its branch", || w.agents().iter().any(|agent| agent["branch"] == "cart"));
}
