//! `claude --resume`. By itself it forgets the flags that limit an agent, and may widen its permission mode.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::{Claude, model, plugins, project_home, session, settings_files};
use crate::clients::Resumes;
use crate::clients::flags::{CommandLine, Grammar};
use crate::clients::json::{self, Fields};
use crate::clients::resume::{self, Ladder, ResumeCommand, ResumeRequest};
use crate::model::profile::Session;
use crate::sys::process::Env;
use crate::sys::{paths, store, text};

const GRAMMAR: Grammar = Grammar {
    nothing: "--allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --bare --bg \
        --background --brief --chrome -c --continue --dangerously-skip-permissions --desktop \
        --disable-slash-commands --exclude-dynamic-system-prompt-sections --fork-session \
        --forward-subagent-text --ide --include-hook-events --include-partial-messages --mcp-debug --no-chrome \
        --no-session-persistence -p --print --plan-mode-required --replay-user-messages --restricted \
        --safe-mode --strict-mcp-config --tmux --verbose",
    one: "--agent --agent-color --agent-id --agent-name --agent-type --agents --append-system-prompt \
        --append-system-prompt-file --autocompact --debug-file --effort --environment --fallback-model \
        --input-format --json-schema --lead-verify-key --max-budget-usd --max-turns --model -n --name \
        --output-format --parent-session-id --permission-mode --permission-prompts --plugin-dir --plugin-url \
        --remote-control-session-name-prefix --session-id --setting-sources --settings --system-prompt \
        --system-prompt-file --system-prompt-snapshot --team-name --teammate-mode --advisor --thinking \
        --thinking-display --max-thinking-tokens --managed-settings --permission-prompt-tool --fast-mode \
        --inherit-permission-mode --lead-shell-folder --plan-mode-instructions --task-budget --workload --prefill \
        --append-subagent-system-prompt --append-subagent-system-prompt-file --plugin-dir-no-mcp --proactivity \
        --resume-session-at --resume-drops-turn --rewind-files",
    optional: "--cloud -d --debug --from-pr --prompt-suggestions --rc --remote-control -r --resume --teleport -w \
        --worktree",
    many: "--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --file \
        --mcp-config --tools --channels --dangerously-load-development-channels",
};

/// These choose a conversation, or do something once. A worktree is entered by starting in it.
const FOR_FIRST_START: &str = "-c --continue -r --resume --session-id --fork-session --from-pr --teleport \
    -w --worktree --tmux --file --bg --background --prefill --resume-session-at --resume-drops-turn \
    --rewind-files";
/// These have it answer one prompt and leave.
const FOR_HEADLESS: &str = "-p --print --input-format --output-format --json-schema --replay-user-messages \
    --include-hook-events --include-partial-messages --forward-subagent-text --permission-prompts";
const FOR_TEAMMATE: &str =
    "--agent-id --agent-name --agent-color --team-name --parent-session-id --lead-verify-key";
/// These limit it only while it has no terminal, or has a lead.
const NOT_FOR_SOLO: &str = "--max-budget-usd --max-turns --plan-mode-required";
/// Each value is JSON, or names a file or a folder.
const WITH_FILES: &str =
    "--settings --mcp-config --agents --system-prompt-file --append-system-prompt-file --plugin-dir";
const BUILT_IN_AGENTS: [&str; 6] =
    ["claude", "claude-code-guide", "Explore", "general-purpose", "Plan", "statusline-setup"];
const BYPASS: &str = "bypassPermissions";
const OFFER_BYPASS: &str = "--allow-dangerously-skip-permissions";
const MODES: Ladder = Ladder {
    modes: &["dontAsk", "plan", "manual", "default", "acceptEdits", "auto", BYPASS],
    asking: "default",
};

impl Resumes for Claude {
    fn config_variable(&self, home: &Path) -> Option<(&str, PathBuf)> {
        Some(("CLAUDE_CONFIG_DIR", home.into()))
    }

    fn provider_variables(&self, env: &Env, home: &Path, folder: &Path) -> Vec<String> {
        let mut prefixes =
            vec!["ANTHROPIC_", "CLAUDE_CODE_OAUTH_", "CLAUDE_CODE_USE_", "CLAUDE_CODE_GATEWAY_"];
        for (switch, own) in [
            ("CLAUDE_CODE_USE_BEDROCK", &["AWS_"][..]),
            ("CLAUDE_CODE_USE_MANTLE", &["AWS_"]),
            ("CLAUDE_CODE_USE_VERTEX", &["CLOUD_ML_REGION", "GOOGLE_APPLICATION_CREDENTIALS"]),
            ("CLAUDE_CODE_USE_FOUNDRY", &["AZURE_"]),
        ] {
            prefixes.extend(own.iter().filter(|_| env.get(switch).is_some()));
        }
        let mut names = resume::starting_with(env, &prefixes);
        // A lead hands its teammates what its settings gave it, and they will read those settings again.
        names.retain(|name| settings_files::value(home, folder, &format!("/env/{name}")).is_none());
        names
    }

    fn is_limit(&self, name: &str) -> bool {
        let limits = [
            "RESTRICTED",
            "SAFE_MODE",
            "SIMPLE",
            "SUBPROCESS_ENV_SCRUB",
            "SCRIPT_CAPS",
            "SHELL_PREFIX",
            "SHELL",
        ];
        name.strip_prefix("CLAUDE_CODE_").is_some_and(|rest| limits.contains(&rest))
    }

    fn address_files(&self) -> &'static [&'static str] {
        &["settings.json", ".claude/settings.json", ".claude/settings.local.json"]
    }

    fn transcript(&self, session: &Session, home: &Path) -> Option<PathBuf> {
        let told = session.transcript.as_ref().map(PathBuf::from).filter(|file| file.exists());
        told.or_else(|| session::transcripts(home, &session.id).next())
    }

    fn has_only_header(&self, transcript: &Path) -> bool {
        json::part(transcript, 0, 1 << 20).is_some_and(|head| !head.contains(r#""type":"user""#))
    }

    fn command(&self, request: &ResumeRequest) -> Result<ResumeCommand> {
        let transcript = request.session.and_then(|session| self.transcript(session, request.home));
        let was_prompt = |word: &str| transcript.as_ref().is_some_and(|file| opens_with(file, word));
        let mut line = GRAMMAR.parse(&GRAMMAR.settle_unknown(request.arguments, was_prompt))?;
        line.remove(FOR_FIRST_START);
        line.remove(FOR_HEADLESS);
        if !request.rejoins {
            line.remove(FOR_TEAMMATE);
            if let Some(flag) = line.flags.iter().find(|flag| flag.is(NOT_FOR_SOLO)) {
                bail!("its flag {} would no longer limit it", flag.name);
            }
            // A teammate takes its tool limits from this definition.
            line.flags
                .iter_mut()
                .filter(|flag| flag.is("--agent-type"))
                .for_each(|flag| flag.name = "--agent".into());
        }
        check_files(&line, request)?;
        let (mode, note) = mode_flags(&mut line, request, transcript.as_deref());
        let model = transcript.as_ref().and_then(|file| model::changed(file, &line, request.hides_flags));
        if model.is_some() {
            line.remove("--model");
        }
        // It refuses to start afresh under an id that has a file.
        let is_usable = request.has_conversation || transcript.is_none();
        let conversation = request.session.filter(|_| is_usable).map(|session| {
            [if request.has_conversation { "--resume" } else { "--session-id" }.into(), session.id.clone()]
        });
        let model = model.into_iter().flat_map(|model| ["--model".into(), model]);
        let arguments =
            conversation.into_iter().flatten().chain(mode).chain(model).chain(line.words()?).collect();
        // This would run the open tool call of an interrupted turn a second time.
        let mut variables = vec![("CLAUDE_CODE_RESUME_INTERRUPTED_TURN".into(), None)];
        let of_teammate = ["CLAUDECODE", "CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"];
        variables.extend(
            of_teammate.map(|name| (name.into(), Some("1".into()))).into_iter().filter(|_| request.rejoins),
        );
        Ok(ResumeCommand { arguments, variables, notes: Vec::from_iter(note) })
    }

    fn is_wide(&self, mode: &str) -> bool {
        MODES.is_wide(mode)
    }

    /// Versions that hide their flags cannot: their messages then arrive in neither direction.
    fn can_rejoin(&self, arguments: &[String]) -> bool {
        arguments.iter().any(|word| word.starts_with("--lead-verify-key"))
    }
}

/// True if these words were the conversation's first prompt.
fn opens_with(transcript: &Path, words: &str) -> bool {
    let head = json::part(transcript, 0, 1 << 20).unwrap_or_default();
    let mut lines = head.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let first = lines.find(|line| line["type"] == "user" && line["isMeta"] != true);
    first.is_some_and(|line| line.text("/message/content").trim() == words.trim())
}

/// Replaces the flags that set the mode at the start by those for the mode that it last had.
fn mode_flags(
    line: &mut CommandLine,
    request: &ResumeRequest,
    transcript: Option<&Path>,
) -> (Vec<String>, Option<String>) {
    let skips = line.has("--dangerously-skip-permissions").then_some(BYPASS);
    let at_start = skips.or(line.values("--permission-mode").last()).map(String::from);
    let recorded = || {
        let tail = json::tail(transcript?, 4 << 20)?;
        let mut lines = tail.lines().rev().filter(|line| line.starts_with(r#"{"type":"permission-mode""#));
        lines.find_map(|line| serde_json::from_str::<serde_json::Value>(line).ok()?.owned("/permissionMode"))
    };
    let configured =
        || settings_files::value(request.home, request.folder, "/permissions/defaultMode")?.owned("");
    let by_hooks = request.mode.reported.map(String::from);
    let reported = by_hooks.or(at_start.clone()).or_else(recorded).or_else(configured);
    // Told nothing, it starts in the client's own first mode again. That is the only wide one that needs no report.
    let is_in_first_mode = request.mode.shown.is_none_or(|shown| shown == "auto" && request.mode.was_watched);
    if reported.is_none() && !request.has_conversation && is_in_first_mode {
        return (Vec::new(), None);
    }
    let (mode, note) = MODES.settle(reported.as_deref().unwrap_or(MODES.asking), &request.mode);
    line.remove("--permission-mode --dangerously-skip-permissions");
    let could_bypass = [&at_start, &reported].into_iter().flatten().any(|mode| mode == BYPASS);
    let offer = (could_bypass && mode != BYPASS && !line.has(OFFER_BYPASS)).then_some(OFFER_BYPASS);
    (["--permission-mode", mode].into_iter().chain(offer).map(String::from).collect(), note)
}

/// The client starts without some of these, and says little or nothing.
fn check_files(line: &CommandLine, request: &ResumeRequest) -> Result<()> {
    for flag in line.flags.iter().filter(|flag| flag.is(WITH_FILES)) {
        for value in flag.values.iter().filter(|value| !value.trim_start().starts_with('{')) {
            let is_pipe = value.starts_with("/dev/") || value.starts_with("/proc/");
            ensure!(
                !is_pipe && request.folder.join(value).exists(),
                "the file that its flag {} names is gone",
                flag.name
            );
        }
    }
    for agent in line.values("--agent --agent-type") {
        ensure!(
            is_defined(agent, line, request),
            "the definition that its flag --agent names is gone, and with it its limits"
        );
    }
    let folder = request.session.and_then(|session| session.folder.as_deref()).map(Path::new);
    let is_worktree =
        |folder: &&Path| folder.parent().is_some_and(|above| above.ends_with(".claude/worktrees"));
    if let Some(worktree) = folder.and_then(|folder| folder.ancestors().find(is_worktree)) {
        ensure!(worktree.is_dir(), "its worktree {} is gone", paths::shown(worktree));
    }
    Ok(())
}

fn is_defined(agent: &str, line: &CommandLine, request: &ResumeRequest) -> bool {
    let roots = request.folder.ancestors().map(project_home).chain([request.home.to_owned()]);
    let defines = |file: PathBuf| {
        let definition = store::read_text(&file).ok().flatten().unwrap_or_default();
        let name = definition.lines().find_map(|line| line.strip_prefix("name:"));
        name.is_some_and(|name| text::line(name, 200).trim_matches(['"', '\'']) == agent)
    };
    // A plugin's agent has a colon in its name.
    BUILT_IN_AGENTS.contains(&agent)
        || agent.contains(':')
        || line.has("--agents --plugin-dir")
        || roots.flat_map(|root| plugins::definitions(&root)).any(defines)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::profile::LastMode;

    fn command(line: &str, mode: Option<&str>, rejoins: bool) -> Result<String> {
        let arguments = shlex::split(line).unwrap();
        let session = Session { id: "S".into(), ..Session::default() };
        let nowhere = Path::new("/nowhere");
        let request = ResumeRequest {
            arguments: &arguments,
            folder: nowhere,
            home: nowhere,
            session: Some(&session),
            hides_flags: false,
            mode: LastMode { reported: mode, shown: None, was_watched: true },
            has_conversation: true,
            rejoins,
        };
        Ok(Claude.command(&request)?.arguments.join(" "))
    }

    #[test]
    fn limits_are_given_again_and_the_prompt_and_the_choice_of_conversation_are_not() {
        let line =
            "'fix it' -p -c -w job --disallowedTools Write Edit --resume OLD --fork-session --model big";
        assert_eq!(
            command(line, None, false).unwrap(),
            "--resume S --permission-mode default --disallowedTools Write Edit --model big"
        );
    }

    #[test]
    fn the_mode_that_it_last_had_replaces_the_one_that_it_began_in() {
        assert_eq!(
            command("--dangerously-skip-permissions", Some("plan"), false).unwrap(),
            "--resume S --permission-mode plan --allow-dangerously-skip-permissions"
        );
        assert_eq!(
            command("--permission-mode plan", None, false).unwrap(),
            "--resume S --permission-mode plan"
        );
    }

    #[test]
    fn only_a_teammate_that_rejoins_keeps_its_leads_key() {
        let line = "--agent-id a@t --agent-name a --team-name t --lead-verify-key K --disallowed-tools Write";
        assert_eq!(
            command(line, None, true).unwrap(),
            format!("--resume S --permission-mode default {line}")
        );
        assert_eq!(
            command(line, None, false).unwrap(),
            "--resume S --permission-mode default --disallowed-tools Write"
        );
        assert_eq!(
            command("--agent-type Plan", None, false).unwrap(),
            "--resume S --permission-mode default --agent Plan"
        );
        let can_rejoin = |line| Claude.can_rejoin(&shlex::split(line).unwrap());
        assert!(can_rejoin(line) && !can_rejoin("--agent-id a@t --agent-name a --team-name t"));
    }

    #[test]
    fn one_whose_worktree_is_gone_is_not_let_loose_in_the_main_folder() {
        let folder = Some("/nowhere/.claude/worktrees/job/src".into());
        let session = Some(&Session { id: "S".into(), folder, ..Session::default() });
        let command = resume::with_request("-w job", None, true, Path::new("/"), |request| {
            Claude.command(&ResumeRequest { session, ..*request })
        });
        assert!(command.is_err_and(|error| error.to_string().contains("its worktree")));
    }

    #[test]
    fn a_limit_that_cannot_be_given_again_is_refused_by_name() {
        for line in [
            "--settings gone.json",
            "--mcp-config /dev/fd/0",
            "--agent gone",
            "--max-budget-usd 5",
            "--new x y",
        ] {
            let flag = line.split(' ').next().unwrap();
            assert!(command(line, None, false).unwrap_err().to_string().contains(flag), "{line}");
        }
        assert!(command("--settings '{\"model\": \"big\"}' --agent Plan", None, false).is_ok());
    }
}
