//! `copilot --resume`. A session keeps its mode, "Allow All", its custom agent, its credit limit and its folder.
//! It forgets the flags that deny or hide tools, and the sandbox.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::Copilot;
use super::session::{self, RestoredSession};
use crate::clients::Resumes;
use crate::clients::flags::{CommandLine, Grammar};
use crate::clients::resume::{self, Ladder, ResumeCommand, ResumeRequest};
use crate::model::profile::{LastMode, Session};
use crate::sys::process::Env;
use crate::sys::{paths, store, text};

const GRAMMAR: Grammar = Grammar {
    nothing: "--acp --allow-all --allow-all-mcp-server-instructions --allow-all-paths --allow-all-tools \
        --allow-all-urls --assisted-approval --autopilot --banner --continue --disable-builtin-mcps \
        --disable-client-telemetry --disallow-temp-dir --enable-all-github-mcp-tools --enable-memory \
        --experimental --fleet --no-ask-user --no-auto-update --no-bash-env --no-color --no-custom-instructions \
        --no-eager-powershell-resolution --no-experimental --no-mouse --no-remote --no-remote-export --no-sandbox \
        --plain-diff --plan --remote --remote-export --sandbox --screen-reader --share-gist -s --silent \
        --trust-folder --yolo",
    one: "--add-dir --add-github-mcp-tool --add-github-mcp-toolset --additional-mcp-config --agent --attachment \
        --auto-tier -C --config-dir --context --disable-mcp-server --dynamic-retrieval --enable-mcp-server \
        --environment-compute-id --environment-host --extension-sdk-path -i --interactive --log-dir --log-level \
        --max-ai-credits --max-autopilot-continues --mcp-github-auth --mode --model -n --name --output-format \
        --plugin-dir -p --prompt --reasoning-effort --session-id --stream --usage-output-file",
    optional: "--bash-env --connect --mouse -r --resume --share -w --worktree",
    many: "--allow-tool --allow-url --available-tools --deny-tool --deny-url --excluded-tools --secret-env-vars",
};

/// As the line under the input box shows them. Each begins with a value of `--mode`.
pub(super) const MODES: [&str; 6] = [
    "interactive · manual approval",
    "interactive · allow all",
    "plan · manual approval",
    "plan · allow all",
    "autopilot · manual approval",
    "autopilot · allow all",
];

const AUTONOMY: Ladder = Ladder { modes: &["plan", "interactive", "autopilot"], asking: "interactive" };
const APPROVAL: Ladder = Ladder { modes: &["manual approval", "allow all"], asking: "manual approval" };

/// These choose a session or a folder, or belong to the first prompt.
const FOR_FIRST_START: &str = "--continue -r --resume --session-id -C -w --worktree -i --interactive --fleet";
/// These have it answer one prompt and leave.
const FOR_HEADLESS: &str = "-p --prompt -s --silent --output-format --attachment --share --share-gist \
    --trust-folder --enable-memory --assisted-approval";
const FOR_MODE: &str = "--mode --plan --autopilot --allow-all --yolo";
/// A person may have changed these in the session, and given again they would undo that.
const KEPT_BY_SESSION: &str = "--agent --max-ai-credits -n --name";
/// A person can take these back in the session, and neither its record nor its screen then says so.
const REVOCABLE: &str = "--allow-all-tools --allow-all-paths --allow-all-urls --no-sandbox --remote";

pub(super) fn is_headless(arguments: &[String]) -> bool {
    GRAMMAR.parse(arguments).is_ok_and(|line| line.has("-p --prompt --acp --environment-host"))
}

impl Resumes for Copilot {
    fn config_variable(&self, home: &Path) -> Option<(&str, PathBuf)> {
        Some(("COPILOT_HOME", home.into()))
    }

    fn provider_variables(&self, env: &Env, _home: &Path, _folder: &Path) -> Vec<String> {
        let own = [
            "COPILOT_PROVIDER_",
            "COPILOT_OFFLINE",
            "COPILOT_MODEL",
            "COPILOT_GITHUB_TOKEN",
            "COPILOT_GH_HOST",
        ];
        resume::starting_with(env, &[&own[..], &["GH_TOKEN", "GITHUB_TOKEN", "GH_HOST"]].concat())
    }

    fn transcript(&self, session: &Session, home: &Path) -> Option<PathBuf> {
        Some(session::events(&session::folder(home, &session.id))).filter(|file| file.exists())
    }

    fn command(&self, request: &ResumeRequest) -> Result<ResumeCommand> {
        let mut line = GRAMMAR.parse(request.arguments)?;
        ensure!(!line.has("--connect --cloud"), "its session is kept by another machine");
        ensure!(
            !line.has("--config-dir"),
            "its flag --config-dir puts its session where it is not looked for"
        );
        // Such a list may be empty, and the parser has then taken the next flag for its first entry.
        let mut lists = line.flags.iter().filter(|flag| flag.is(GRAMMAR.many));
        if let Some(flag) = lists.find(|flag| flag.values.iter().any(|value| value.starts_with('-'))) {
            bail!("the value of its flag {} could not be read", flag.name);
        }
        let dropped: Vec<&str> = REVOCABLE.split_whitespace().filter(|name| line.has(name)).collect();
        let mut notes = Vec::new();
        if !dropped.is_empty() {
            let dropped = dropped.join(", ");
            notes.push(format!(
                "it does not get {dropped} again, which may have been taken back in the session"
            ));
        }
        let mut arguments = match request.session.filter(|_| request.has_conversation) {
            Some(session) => {
                let folder = session::folder(request.home, &session.id);
                let works_in = session::working_folder(&folder).unwrap_or_else(|| request.folder.into());
                ensure!(works_in.is_dir(), "its folder {} is gone", paths::shown(&works_in));
                let restored = session::restored(&folder);
                restored
                    .limiting_agent
                    .iter()
                    .try_for_each(|agent| check_agent(agent, &works_in, &line, request))?;
                line.remove(KEPT_BY_SESSION);
                let mut flags = vec![format!("--resume={}", session.id)];
                flags.extend(narrowing_flags(&restored, &request.mode, &mut notes)?);
                if let Some(model) = restored.model {
                    line.remove("--model");
                    flags.extend(["--model".into(), model]);
                }
                flags
            }
            None => {
                line.values("--agent")
                    .try_for_each(|agent| check_agent(agent, request.folder, &line, request))?;
                mode_flags(&line, &request.mode, &mut notes)
            }
        };
        for names in [FOR_FIRST_START, FOR_HEADLESS, FOR_MODE, REVOCABLE] {
            line.remove(names);
        }
        arguments.extend(line.words()?);
        // This is `--allow-all-tools` by another name.
        Ok(ResumeCommand { arguments, variables: vec![("COPILOT_ALLOW_ALL".into(), None)], notes })
    }

    fn is_wide(&self, mode: &str) -> bool {
        mode.split_once(" · ")
            .is_none_or(|(mode, approval)| AUTONOMY.is_wide(mode) || APPROVAL.is_wide(approval))
    }
}

/// What its screen last showed, as its mode and its approval.
fn halves<'a>(last: &LastMode<'a>) -> [LastMode<'a>; 2] {
    let (mode, approval) = last.shown.and_then(|shown| shown.split_once(" · ")).unzip();
    [mode, approval].map(|shown| LastMode { shown, ..*last })
}

/// For an agent that has no record to take its mode from. It gets no more than it was started with.
fn mode_flags(line: &CommandLine, last: &LastMode, notes: &mut Vec<String>) -> Vec<String> {
    if last.shown.is_none() {
        notes.push("its mode was never seen, so it starts in plan mode".into());
        return vec!["--mode".into(), "plan".into()];
    }
    let [last_mode, last_approval] = halves(last);
    let by_switch = ["plan", "autopilot"].into_iter().find(|mode| line.has(&format!("--{mode}")));
    let at_start = line.values("--mode").last().or(by_switch).unwrap_or(AUTONOMY.asking);
    let (mode, of_mode) = AUTONOMY.settle(at_start, &last_mode);
    let at_start = if line.has("--allow-all --yolo") { "allow all" } else { APPROVAL.asking };
    let (approval, of_approval) = APPROVAL.settle(at_start, &last_approval);
    notes.extend(of_mode.into_iter().chain(of_approval));
    let allow_all = APPROVAL.is_wide(approval).then_some("--allow-all");
    ["--mode", mode].into_iter().chain(allow_all).map(String::from).collect()
}

/// For an agent that takes its mode from its record. That is written late, so a crash can cost it the last change.
fn narrowing_flags(
    restored: &RestoredSession,
    last: &LastMode,
    notes: &mut Vec<String>,
) -> Result<Vec<String>> {
    let [last_mode, last_approval] = halves(last);
    ensure!(
        !restored.allows_all || last_approval.shown.is_none_or(|shown| APPROVAL.is_wide(shown)),
        "it last showed Manual Approval, but its record would bring it back with Allow All, which no flag undoes"
    );
    let recorded = restored.mode.as_deref().unwrap_or(AUTONOMY.asking);
    let (mode, note) = AUTONOMY.settle(recorded, &last_mode);
    notes.extend(note);
    Ok(if mode == recorded { Vec::new() } else { vec!["--mode".into(), mode.into()] })
}

/// Without the definition, the client goes on with every tool and says nothing.
fn check_agent(agent: &str, works_in: &Path, line: &CommandLine, request: &ResumeRequest) -> Result<()> {
    let added = line.values("--add-dir").map(|folder| works_in.join(folder));
    let projects = works_in.ancestors().map(PathBuf::from).chain(added);
    let plugins = line.values("--plugin-dir").map(|folder| works_in.join(folder));
    let roots = projects
        .flat_map(|project| [project.join(".github"), project.join(".claude")])
        .chain(plugins)
        .chain([request.home.into()]);
    let defines = |file: PathBuf| {
        let stem =
            file.file_stem().and_then(|stem| stem.to_str()).map(|stem| stem.trim_end_matches(".agent"));
        let definition = store::read_text(&file).ok().flatten().unwrap_or_default();
        let name = definition.lines().find_map(|line| line.strip_prefix("name:"));
        let name = name.map(|name| name.trim().trim_matches(['"', '\'']));
        file.extension().is_some_and(|end| end == "md") && [stem, name].contains(&Some(agent))
    };
    ensure!(
        roots.flat_map(|root| store::list(&root.join("agents"))).any(defines),
        "the definition of its custom agent {} is not found, and without that it would have every tool",
        text::line(agent, 60)
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::clients::resume::with_request;

    fn command(line: &str, mode: Option<&str>, has_conversation: bool, folder: &Path) -> Result<String> {
        let command = with_request(line, mode, has_conversation, folder, |request| Copilot.command(request))?;
        Ok(command.arguments.join(" "))
    }

    #[test]
    fn what_a_session_forgets_is_given_again_and_what_it_keeps_is_not() {
        let line = "-i 'fix it' -p again --deny-tool write 'shell(rm)' --yolo --sandbox --plan --max-ai-credits 50 \
            --excluded-tools=grep --resume OLD -C sub --name job --model big";
        assert_eq!(
            command(line, None, true, Path::new("/")).unwrap(),
            "--resume=S --deny-tool write shell(rm) --sandbox --excluded-tools=grep --model big"
        );
    }

    #[test]
    fn a_grant_that_may_have_been_taken_back_is_left_out_and_named() {
        let (line, root) = ("--allow-all-tools --allow-tool write", Path::new("/"));
        assert_eq!(command(line, None, true, root).unwrap(), "--resume=S --allow-tool write");
        let notes = with_request(line, None, true, root, |request| Copilot.command(request)).unwrap().notes;
        assert!(notes.len() == 1 && notes[0].contains("--allow-all-tools"), "{notes:?}");
        let command = with_request(line, None, true, root, |request| Copilot.command(request));
        assert!(command.unwrap().variables.contains(&("COPILOT_ALLOW_ALL".into(), None)));
    }

    #[test]
    fn without_a_conversation_it_starts_in_the_mode_that_was_last_shown() {
        let afresh = |mode| command("--autopilot --allow-all -n job", mode, false, Path::new("/")).unwrap();
        assert_eq!(afresh(Some("interactive · manual approval")), "--mode interactive -n job");
        assert_eq!(afresh(Some("autopilot · allow all")), "--mode autopilot --allow-all -n job");
        assert_eq!(afresh(None), "--mode plan -n job");
        let widened = command("", Some("autopilot · allow all"), false, Path::new("/"));
        assert_eq!(widened.unwrap(), "--mode interactive");
    }

    #[test]
    fn a_record_that_is_behind_the_screen_does_not_widen_it() {
        let flags = |mode: &str, allows_all, shown| {
            let restored =
                RestoredSession { mode: Some(mode.into()), allows_all, ..RestoredSession::default() };
            let last = LastMode { reported: None, shown: Some(shown), was_watched: true };
            narrowing_flags(&restored, &last, &mut Vec::new()).map(|flags| flags.join(" "))
        };
        assert_eq!(flags("autopilot", true, "plan · allow all").unwrap(), "--mode plan");
        assert_eq!(flags("plan", false, "autopilot · allow all").unwrap(), "");
        assert!(flags("plan", true, "plan · manual approval").is_err());
    }

    #[test]
    fn a_session_that_is_kept_elsewhere_or_whose_folder_is_gone_is_refused() {
        for (line, folder, why) in [
            ("--cloud", "/", "another machine"),
            ("--config-dir other", "/", "--config-dir"),
            ("", "/nowhere", "is gone"),
        ] {
            assert!(
                command(line, None, true, Path::new(folder)).unwrap_err().to_string().contains(why),
                "{line}"
            );
        }
    }

    #[test]
    fn an_empty_list_does_not_carry_the_prompt_along() {
        let error = command("--available-tools -i 'fix it'", None, true, Path::new("/")).unwrap_err();
        assert!(error.to_string().contains("--available-tools"), "{error}");
    }

    #[test]
    fn a_custom_agent_that_limits_it_must_still_be_defined() {
        let home = tempfile::tempdir().unwrap();
        let (home, session) = (home.path(), session::folder(home.path(), "S"));
        let selected = r#"{"type":"subagent.selected","data":{"agentName":"Only Reads","tools":["view"]}}"#;
        fs::create_dir_all(&session).unwrap();
        fs::write(session::events(&session), format!("{selected}\n{{\"type\":\"subagent.deselected\"}}\n"))
            .unwrap();
        assert!(command("", None, true, home).is_ok());
        fs::write(session::events(&session), selected).unwrap();
        assert!(command("", None, true, home).unwrap_err().to_string().contains("Only Reads"));
        assert!(command("--agent reader", None, false, home).is_err());
        fs::create_dir(home.join("agents")).unwrap();
        fs::write(home.join("agents/reader.agent.md"), "---\nname: Only Reads\n---\n").unwrap();
        assert!(
            command("", None, true, home).is_ok() && command("--agent reader", None, false, home).is_ok()
        );
    }

    #[test]
    fn only_a_prompt_that_ends_the_run_is_headless() {
        let is = |line| is_headless(&shlex::split(line).unwrap());
        assert!(is("--yolo -p hi") && is("--prompt=hi") && !is("-i -p") && !is(""));
    }
}
