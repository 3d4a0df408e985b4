//! `opencode --session`. Its limits are those of the agent that Tab has chosen, and `--auto` lifts its dialogs.
//! It reports the agent of each prompt. A later Tab, and the end of `--auto`, show only on its screen.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Opencode;
use super::config::OpencodeConfig;
use crate::clients::Resumes;
use crate::clients::flags::{CommandLine, Grammar};
use crate::clients::resume::{self, ResumeCommand, ResumeRequest};
use crate::model::profile::Session;
use crate::sys::process::{self, Env, kind};
use crate::sys::text;

const GRAMMAR: Grammar = Grammar {
    nothing: "--auto -c --continue --dangerously-skip-permissions --fork --mdns --mini --no-mdns --no-replay \
        --print-logs --pure --yolo",
    one: "--agent --hostname --log-level --mdns-domain -m --model --port --prompt --replay-limit -s --session",
    optional: "",
    many: "--cors",
};

/// These choose a session, or are the first prompt.
const FOR_FIRST_START: &str = "-c --continue -s --session --fork --prompt";
const FOR_AUTO: &str = "--auto --yolo --dangerously-skip-permissions";
const NARROWEST: &str = "plan";
/// The best known of its providers. The variable of any other counts if the settings name it.
const PROVIDERS: &str = "ANTHROPIC_ AWS_ACCESS_KEY_ID AWS_BEARER_TOKEN_BEDROCK AWS_PROFILE AZURE_API_KEY \
    DEEPSEEK_API_KEY GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY GROQ_API_KEY MISTRAL_API_KEY OPENAI_ \
    OPENCODE_API_KEY OPENCODE_AUTH_CONTENT OPENROUTER_API_KEY XAI_API_KEY";

/// A subcommand has flags of its own, which `GRAMMAR` may fail to read.
fn subcommand(arguments: &[String]) -> Option<String> {
    GRAMMAR.parse(arguments).map_or(arguments.first().cloned(), |line| line.operands.first().cloned())
}

pub(super) fn is_headless(arguments: &[String]) -> bool {
    matches!(subcommand(arguments).as_deref(), Some("run" | "acp" | "serve" | "web"))
}

/// The session that this process was told to open. It exits before it draws anything if there is no such session.
pub(super) fn opened_session(pid: u32) -> Option<String> {
    session_in(kind::arguments(&process::argv(pid)))
}

fn session_in(arguments: &[String]) -> Option<String> {
    let line = GRAMMAR.parse(arguments).ok().filter(|line| !line.has("--fork -c --continue"))?;
    line.values("-s --session").last().map(|id| text::line(id, 100))
}

impl Resumes for Opencode {
    fn address_files(&self) -> &'static [&'static str] {
        &["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"]
    }

    fn config_variable(&self, home: &Path) -> Option<(&str, PathBuf)> {
        Some(("XDG_CONFIG_HOME", home.parent().unwrap_or(home).into()))
    }

    fn provider_variables(&self, env: &Env, home: &Path, folder: &Path) -> Vec<String> {
        let mut names = resume::starting_with(env, &PROVIDERS.split_whitespace().collect::<Vec<_>>());
        names.extend(
            OpencodeConfig { home, folder }.variables().into_iter().filter(|name| env.get(name).is_some()),
        );
        names
    }

    /// The last two choose its database, which holds its sessions, and its logins.
    fn limit_variables(&self) -> &'static [&'static str] {
        &[
            "OPENCODE_PERMISSION",
            "OPENCODE_CONFIG",
            "OPENCODE_CONFIG_CONTENT",
            "OPENCODE_CONFIG_DIR",
            "OPENCODE_DISABLE_PROJECT_CONFIG",
            "OPENCODE_PURE",
            "OPENCODE_SERVER_PASSWORD",
            "OPENCODE_DB",
            "XDG_DATA_HOME",
        ]
    }

    fn has_transcripts(&self) -> bool {
        false
    }

    fn transcript(&self, _session: &Session, _home: &Path) -> Option<PathBuf> {
        None
    }

    fn command(&self, request: &ResumeRequest) -> Result<ResumeCommand> {
        ensure!(
            subcommand(request.arguments).as_deref() != Some("attach"),
            "its session is kept by a server"
        );
        let mut line = GRAMMAR.parse(request.arguments)?;
        line.check_plain_spelling()?;
        let (mode, notes) = mode_flags(&line, request)?;
        let model = request.session.and_then(|session| session.model.clone());
        if model.is_some() {
            line.remove("-m --model");
        }
        line.remove(FOR_FIRST_START);
        line.remove(FOR_AUTO);
        line.remove("--agent");
        let session = request.session.filter(|_| request.has_conversation);
        let conversation = session.into_iter().flat_map(|session| ["--session".into(), session.id.clone()]);
        let model = model.into_iter().flat_map(|model| ["--model".into(), model]);
        let arguments = conversation.chain(mode).chain(model).chain(line.words()?).collect();
        // This would open another session than the command line names.
        Ok(ResumeCommand { arguments, variables: vec![("OPENCODE_ROUTE".into(), None)], notes })
    }

    fn is_wide(&self, mode: &str) -> bool {
        mode != NARROWEST
    }
}

/// Agents have no order of width. So it gets the one that its client and its screen agree on, or else `plan`.
fn mode_flags(line: &CommandLine, request: &ResumeRequest) -> Result<(Vec<String>, Vec<String>)> {
    let (config, last) = (OpencodeConfig { home: request.home, folder: request.folder }, request.mode);
    let at_start = || line.values("--agent").last().map(String::from).or_else(|| config.default_agent());
    let reported = last.reported.map(String::from).or_else(at_start).unwrap_or("build".into()).to_lowercase();
    let shown = match last.latest() {
        Some(shown) => shown,
        None if request.has_conversation => bail!("its screen never showed which agent it ran as"),
        None => "",
    };
    let shows_auto = shown != reported && shown.ends_with(" auto");
    let shown = if shows_auto { shown.trim_end_matches(" auto") } else { shown };
    let mut notes = Vec::new();
    let name = if shown == reported && last.was_watched { shown } else { NARROWEST };
    if name != shown {
        notes.push(format!("it runs as {NARROWEST}, since the agent that it last ran as is in doubt"));
    }
    let has_auto = shows_auto && name == shown && last.was_watched && line.has(FOR_AUTO);
    if shows_auto && !has_auto {
        notes.push("it does not get --auto, which only its screen told of".into());
    }
    // The screen changes the case of a name. Given one that it does not know, the client runs as `build`.
    let agent =
        config.agents().into_iter().find(|agent| agent.to_lowercase() == name).with_context(|| {
            format!(
                "the definition of its agent {} is not found, and with that go its limits",
                text::line(name, 60)
            )
        })?;
    Ok((["--agent".into(), agent].into_iter().chain(has_auto.then(|| "--auto".into())).collect(), notes))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::clients::resume::with_request;

    fn command(line: &str, mode: Option<&str>, has_conversation: bool, folder: &Path) -> Result<String> {
        let command =
            with_request(line, mode, has_conversation, folder, |request| Opencode.command(request))?;
        Ok(command.arguments.join(" "))
    }

    #[test]
    fn it_gets_the_agent_and_the_approval_that_were_last_shown_and_no_prompt() {
        let line = "sub --prompt 'fix it' -s OLD --fork --agent build --yolo -m a/b";
        let resumed = |mode| command(line, mode, true, Path::new("/nowhere"));
        assert_eq!(resumed(Some("plan")).unwrap(), "--session S --agent plan -m a/b");
        assert_eq!(resumed(Some("build auto")).unwrap(), "--session S --agent build --auto -m a/b");
        assert!(resumed(None).is_err());
        let widened = |line| command(line, Some("build auto"), true, Path::new("/nowhere")).unwrap();
        assert_eq!(
            [widened(""), widened("--agent plan --auto")],
            ["--session S --agent build", "--session S --agent plan"]
        );
        assert_eq!(command(line, None, false, Path::new("/nowhere")).unwrap(), "--agent plan -m a/b");
    }

    #[test]
    fn neither_a_variable_nor_a_flag_in_another_spelling_gets_past_that() {
        let nowhere = Path::new("/nowhere");
        assert!(command("--dangerouslySkipPermissions=true", Some("plan"), true, nowhere).is_err());
        let plain = with_request("", Some("plan"), true, nowhere, |request| Opencode.command(request));
        assert!(plain.unwrap().variables.contains(&("OPENCODE_ROUTE".into(), None)));
    }

    #[test]
    fn an_agent_of_the_users_must_still_be_defined() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let resumed = |mode| command("--agent team/reader --auto", Some(mode), true, folder);
        assert!(resumed("team/reader auto").unwrap_err().to_string().contains("team/reader"));
        fs::create_dir_all(folder.join(".opencode/agents/team")).unwrap();
        fs::write(folder.join(".opencode/agents/team/Reader.md"), "").unwrap();
        let settings =
            r#"{/* mine */ "default_agent": "docs", "agent": {"docs": {}, "plan": {"disable": true}}}"#;
        fs::write(folder.join("opencode.jsonc"), settings).unwrap();
        assert_eq!(resumed("team/reader auto").unwrap(), "--session S --agent team/Reader --auto");
        assert_eq!(command("--auto", Some("docs"), false, folder).unwrap(), "--agent docs");
        assert!(resumed("plan").is_err());
    }

    #[test]
    fn a_variable_counts_if_a_provider_or_the_settings_use_it() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("opencode.json"), r#"{"a": "{env:MINE}", "b": "{env:UNSET}"}"#).unwrap();
        let env = Env::parse(["MINE=1", "OPENAI_API_KEY=1", "EDITOR=vi"]);
        assert_eq!(
            Opencode.provider_variables(&env, Path::new("/nowhere"), folder.path()),
            ["OPENAI_API_KEY", "MINE"]
        );
    }

    #[test]
    fn a_command_line_says_which_session_it_opens_and_whether_it_has_a_screen() {
        let words = |line| shlex::split(line).unwrap();
        assert_eq!(session_in(&words("--auto -s A")).as_deref(), Some("A"));
        assert_eq!([session_in(&words("-s A --fork")), session_in(&words("--prompt '-s A'"))], [None, None]);
        assert!(is_headless(&words("run --format json hi")) && !is_headless(&words("--prompt run")));
        assert!(command("attach http://localhost:1", Some("build"), true, Path::new("/nowhere")).is_err());
    }
}
