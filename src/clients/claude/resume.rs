//! `claude --resume`. By itself it forgets the flags that limit an agent, and may widen its permission mode.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::{Claude, plugins, project_home, session, settings};
use crate::clients::flags::{CommandLine, Grammar};
use crate::clients::json;
use crate::clients::resume::{self, Command, Request, Resume};
use crate::model::record::Session;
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
        --system-prompt-file --system-prompt-snapshot --team-name --teammate-mode",
    optional: "--cloud -d --debug --from-pr --prompt-suggestions --remote-control -r --resume --teleport -w \
        --worktree",
    many: "--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --file \
        --mcp-config --tools",
};

/// These choose a conversation, or do something once. A worktree is entered by starting in it.
const FOR_FIRST_START: &str = "-c --continue -r --resume --session-id --fork-session --from-pr --teleport \
    -w --worktree --tmux --file --bg --background";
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

impl Resume for Claude {
    fn config_variable(&self, home: &Path) -> (&'static str, PathBuf) {
        ("CLAUDE_CONFIG_DIR", home.into())
    }

    fn provider_variables(&self, env: &Env, home: &Path, folder: &Path) -> Vec<String> {
        let mut prefixes = vec!["ANTHROPIC_", "CLAUDE_CODE_OAUTH_TOKEN"];
        for (switch, own) in [
            ("CLAUDE_CODE_USE_BEDROCK", &["AWS_"][..]),
            ("CLAUDE_CODE_USE_VERTEX", &["CLOUD_ML_REGION", "GOOGLE_APPLICATION_CREDENTIALS"]),
            ("CLAUDE_CODE_USE_FOUNDRY", &["AZURE_"]),
        ] {
            prefixes.extend([switch].iter().chain(own).filter(|_| env.get(switch).is_some()));
        }
        let mut names = resume::starting_with(env, &prefixes);
        // A lead hands its teammates what its settings gave it, and they will read those settings again.
        names.retain(|name| settings::value(home, folder, &format!("/env/{name}")).is_none());
        names
    }

    fn transcript(&self, session: &Session, home: &Path) -> Option<PathBuf> {
        let told = session.transcript.as_ref().map(PathBuf::from).filter(|file| file.exists());
        told.or_else(|| session::transcripts(home, &session.id).next())
    }

    fn has_only_header(&self, transcript: &Path) -> bool {
        json::part(transcript, 0, 1 << 20).is_some_and(|head| !head.contains(r#""type":"user""#))
    }

    fn command(&self, request: &Request) -> Result<Command> {
        let mut line = GRAMMAR.parse(request.arguments)?;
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
        let mode = mode_flags(&mut line, request.session);
        // It refuses to start afresh under an id that has a file.
        let is_usable =
            |session: &&Session| request.has_conversation || self.transcript(session, request.home).is_none();
        let conversation = request.session.filter(is_usable).map(|session| {
            [if request.has_conversation { "--resume" } else { "--session-id" }.into(), session.id.clone()]
        });
        let arguments = conversation.into_iter().flatten().chain(mode).chain(line.words()?).collect();
        // This would run the open tool call of an interrupted turn a second time.
        let mut variables = vec![("CLAUDE_CODE_RESUME_INTERRUPTED_TURN".into(), None)];
        let of_teammate = ["CLAUDECODE", "CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"];
        variables.extend(
            of_teammate.map(|name| (name.into(), Some("1".into()))).into_iter().filter(|_| request.rejoins),
        );
        Ok(Command { arguments, variables })
    }

    /// Versions that hide their flags cannot: their messages then arrive in neither direction.
    fn can_rejoin(&self, arguments: &[String]) -> bool {
        GRAMMAR.parse(arguments).is_ok_and(|line| line.has("--lead-verify-key"))
    }
}

/// Replaces the flags that set the mode at the start by those for the mode that it last had.
fn mode_flags(line: &mut CommandLine, session: Option<&Session>) -> Vec<String> {
    let Some(mode) = session.and_then(|session| session.permission_mode.clone()) else { return Vec::new() };
    let could_bypass = line.has("--dangerously-skip-permissions")
        || line.values("--permission-mode").any(|mode| mode == BYPASS);
    line.remove("--permission-mode --dangerously-skip-permissions");
    let offer = (could_bypass && mode != BYPASS).then(|| "--allow-dangerously-skip-permissions".into());
    ["--permission-mode".into(), mode].into_iter().chain(offer).collect()
}

/// The client starts without some of these, and says little or nothing.
fn check_files(line: &CommandLine, request: &Request) -> Result<()> {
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

fn is_defined(agent: &str, line: &CommandLine, request: &Request) -> bool {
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

    fn command(line: &str, mode: Option<&str>, rejoins: bool) -> Result<String> {
        let arguments = shlex::split(line).unwrap();
        let session =
            Session { id: "S".into(), permission_mode: mode.map(String::from), ..Session::default() };
        let nowhere = Path::new("/nowhere");
        let request = Request {
            arguments: &arguments,
            folder: nowhere,
            home: nowhere,
            session: Some(&session),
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
            "--resume S --disallowedTools Write Edit --model big"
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
        assert_eq!(command(line, None, true).unwrap(), format!("--resume S {line}"));
        assert_eq!(command(line, None, false).unwrap(), "--resume S --disallowed-tools Write");
        assert_eq!(command("--agent-type Plan", None, false).unwrap(), "--resume S --agent Plan");
        let can_rejoin = |line| Claude.can_rejoin(&shlex::split(line).unwrap());
        assert!(can_rejoin(line) && !can_rejoin("--agent-id a@t --agent-name a --team-name t"));
    }

    #[test]
    fn one_whose_worktree_is_gone_is_not_let_loose_in_the_main_folder() {
        let folder = Some("/nowhere/.claude/worktrees/job/src".into());
        let session = Some(&Session { id: "S".into(), folder, ..Session::default() });
        let command = resume::with_request("-w job", None, true, Path::new("/"), |request| {
            Claude.command(&Request { session, ..*request })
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
            "--new x",
        ] {
            let flag = line.split(' ').next().unwrap();
            assert!(command(line, None, false).unwrap_err().to_string().contains(flag), "{line}");
        }
        assert!(command("--settings '{\"model\": \"big\"}' --agent Plan", None, false).is_ok());
    }
}
