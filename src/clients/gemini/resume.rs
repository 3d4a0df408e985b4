//! `gemini --resume`. It brings back the conversation and nothing else: no flag, and not the approval mode.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Gemini, chats};
use crate::clients::Resumes;
use crate::clients::flags::{CommandLine, Grammar};
use crate::clients::json::{self, Fields};
use crate::clients::resume::{self, Ladder, ResumeCommand, ResumeRequest};
use crate::model::profile::Session;
use crate::sys::process::Env;
use crate::sys::store::document::{Document, Syntax};
use crate::sys::{paths, store};

const GRAMMAR: Grammar = Grammar {
    nothing: "--accept-raw-output-risk --acp -d --debug --experimental-acp --no-sandbox --raw-output -s --sandbox \
        --screen-reader --skip-trust -y --yolo",
    // A list has commas, or repeats its flag.
    one: "--admin-policy --allowed-mcp-server-names --allowed-tools --approval-mode -e --extensions \
        --include-directories -m --model -o --output-format --policy -p --prompt -i --prompt-interactive \
        --session-file --session-id",
    optional: "-r --resume -w --worktree",
    many: "",
};

/// These choose a conversation, or belong to the first prompt. A worktree is entered by starting in it.
const FOR_FIRST_START: &str = "-r --resume --session-file --session-id -w --worktree -i --prompt-interactive";
const FOR_HEADLESS: &str = "-p --prompt -o --output-format --acp --experimental-acp";
const FOR_MODE: &str = "--approval-mode -y --yolo";
const MODES: Ladder = Ladder { modes: &["plan", "default", "auto_edit", "yolo"], asking: "default" };
const AUTOMATIC: &str = "auto";
/// A transcript's name ends with this much of its session's id.
const ID_IN_NAME: usize = 8;

pub(super) fn is_headless(arguments: &[String]) -> bool {
    GRAMMAR.parse(arguments).is_ok_and(|line| line.has("-p --prompt --acp --experimental-acp"))
}

impl Resumes for Gemini {
    fn address_files(&self) -> &'static [&'static str] {
        &[".env", ".gemini/.env"]
    }

    fn config_variable(&self, home: &Path) -> Option<(&str, PathBuf)> {
        Some(("GEMINI_CLI_HOME", home.parent().unwrap_or(home).into()))
    }

    fn provider_variables(&self, env: &Env, _home: &Path, _folder: &Path) -> Vec<String> {
        let mut prefixes =
            vec!["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GEMINI_", "GOOGLE_GENAI_", "GOOGLE_VERTEX_"];
        prefixes.extend(["GOOGLE_CLOUD_", "GOOGLE_APPLICATION_CREDENTIALS"]);
        resume::starting_with(env, &prefixes)
    }

    fn limit_variables(&self) -> &'static [&'static str] {
        &[
            "GEMINI_SANDBOX",
            "SEATBELT_PROFILE",
            "GEMINI_RESTRICTED_MODE",
            "GEMINI_CLI_TRUST_WORKSPACE",
            "GEMINI_CLI_TRUSTED_FOLDERS_PATH",
            "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
            "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
        ]
    }

    /// The hook that follows a resume names a file that is never written, so the file is looked for by its id.
    fn transcript(&self, session: &Session, home: &Path) -> Option<PathBuf> {
        let end = format!("-{}", session.id.get(..ID_IN_NAME)?);
        let is_named =
            |file: &PathBuf| file.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with(&end));
        // A session has its file from the start, but cannot be resumed while that holds no exchange.
        let is_its = |file: &PathBuf| {
            let head = json::part(file, 0, 1 << 20).unwrap_or_default();
            head.contains(&session.id)
                && (session.is_blank != Some(true) || head.contains(r#""type":"gemini""#))
        };
        chats(home).filter(is_named).filter(is_its).min_by_key(|file| store::age(file))
    }

    fn command(&self, request: &ResumeRequest) -> Result<ResumeCommand> {
        let mut line = GRAMMAR.parse(request.arguments)?;
        line.check_plain_spelling()?;
        let (mode, note) = mode(&line, request);
        for names in [FOR_FIRST_START, FOR_HEADLESS, FOR_MODE] {
            line.remove(names);
        }
        check_policies(&line, request.folder)?;
        let session = request.session.filter(|_| request.has_conversation);
        let transcript = session.and_then(|session| self.transcript(session, request.home));
        let model = transcript.and_then(|transcript| changed_model(&transcript, &line, request));
        if model.is_some() {
            line.remove("-m --model");
        }
        let conversation = session.into_iter().flat_map(|session| ["--resume", &session.id]);
        let chosen =
            ["--approval-mode", &mode].into_iter().chain(model.iter().flat_map(|model| ["--model", model]));
        let arguments = conversation.chain(chosen).map(String::from).chain(line.words()?).collect();
        Ok(ResumeCommand { arguments, variables: Vec::new(), notes: Vec::from_iter(note) })
    }

    fn is_wide(&self, mode: &str) -> bool {
        MODES.is_wide(mode)
    }

    fn loads_late(&self) -> bool {
        true
    }
}

/// The project's setting, or else the user's.
fn setting(request: &ResumeRequest, pointer: &str) -> Option<String> {
    [request.folder.join(".gemini"), request.home.into()].iter().find_map(|folder| {
        let file = folder.join("settings.json");
        Document::parse(&store::read_text(&file).ok()??, &file, Syntax::Commented)
            .ok()?
            .value()
            .owned(pointer)
    })
}

/// It reports no mode, so the one that it was started in is the widest that it gets.
fn mode(line: &CommandLine, request: &ResumeRequest) -> (String, Option<String>) {
    if request.mode.shown.is_none() {
        let note =
            "its approval mode was never seen, so it is given plan mode, or default mode if planning is off";
        return ("plan".into(), Some(note.into()));
    }
    let by_flag = line.has("-y --yolo").then_some("yolo").or(line.values("--approval-mode").last());
    let at_start = by_flag.map(String::from).or_else(|| setting(request, "/general/defaultApprovalMode"));
    let (mode, note) = MODES.settle(at_start.as_deref().unwrap_or(MODES.asking), &request.mode);
    (mode.into(), note)
}

/// The model of its last reply, if it began with another. An automatic choice, which changes by itself, is left alone.
fn changed_model(transcript: &Path, line: &CommandLine, request: &ResumeRequest) -> Option<String> {
    let by_flag = line.values("-m --model").last().map(String::from);
    let at_start = by_flag.or_else(|| setting(request, "/model/name")).unwrap_or(AUTOMATIC.into());
    let is_automatic = |model: &str| model.to_lowercase().starts_with(AUTOMATIC);
    match request.session.and_then(|session| session.model.as_deref()).map(is_automatic) {
        Some(true) if !is_automatic(&at_start) => return Some(AUTOMATIC.into()),
        Some(true) | None if is_automatic(&at_start) => return None,
        _ => {}
    }
    let tail = json::tail(transcript, 4 << 20)?;
    let last = json::newest_first(&tail)
        .filter(|entry| entry["type"] == "gemini")
        .find_map(|entry| entry.owned("/model"))?;
    let is_same = if at_start.starts_with("gemini-") { last == at_start } else { last.contains(&at_start) };
    (!is_same).then_some(last)
}

/// The client starts without a policy that is missing, and says nothing.
fn check_policies(line: &CommandLine, folder: &Path) -> Result<()> {
    for flag in line.flags.iter().filter(|flag| flag.is("--policy --admin-policy")) {
        for value in flag.values.iter().flat_map(|list| list.split(',')).map(str::trim) {
            let path =
                value.strip_prefix("~/").map_or(folder.join(value), |rest| paths::user_home().join(rest));
            let is_pipe = value.starts_with("/dev/") || value.starts_with("/proc/");
            ensure!(!is_pipe && path.exists(), "the file that its flag {} names is gone", flag.name);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::clients::resume::with_request;

    fn command(line: &str, mode: Option<&str>, has_conversation: bool) -> Result<String> {
        let command =
            with_request(line, mode, has_conversation, Path::new("/"), |request| Gemini.command(request))?;
        Ok(command.arguments.join(" "))
    }

    #[test]
    fn limits_are_given_again_and_the_prompt_and_the_choice_of_conversation_are_not() {
        let line =
            "-s -e none 'fix it' -i again -p once -r -w job --allowed-mcp-server-names a,b --policy etc,usr";
        assert_eq!(
            command(line, Some("default"), true).unwrap(),
            "--resume S --approval-mode default -s -e none --allowed-mcp-server-names a,b --policy etc,usr"
        );
    }

    #[test]
    fn it_gets_the_mode_that_it_last_had_or_else_the_narrowest() {
        assert_eq!(
            command("-sy", Some("auto_edit"), true).unwrap(),
            "--resume S --approval-mode auto_edit -s"
        );
        assert_eq!(command("", Some("yolo"), true).unwrap(), "--resume S --approval-mode default");
        assert_eq!(
            command("--approval-mode=yolo --session-id S", None, false).unwrap(),
            "--approval-mode plan"
        );
    }

    #[test]
    fn a_flag_that_cannot_be_given_again_or_be_read_for_sure_is_refused() {
        for (line, named) in [
            ("--policy etc,gone.toml", "--policy"),
            ("--admin-policy /dev/fd/0", "--admin-policy"),
            ("--promptInteractive=again", "--promptInteractive"),
            ("--y", "--y"),
            ("--skip-trust false", "false"),
        ] {
            assert!(command(line, None, true).unwrap_err().to_string().contains(named), "{line}");
        }
    }

    #[test]
    fn a_transcript_has_the_whole_id_and_more_than_its_opening() {
        let home = tempfile::tempdir().unwrap();
        let file = home.path().join("tmp/project/chats/session-2026-01-01T00-00-12345678.jsonl");
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, r#"{"sessionId":"12345678-a"}"#).unwrap();
        let find = |id: &str, is_blank| {
            Gemini.transcript(
                &Session { id: id.into(), is_blank: Some(is_blank), ..Session::default() },
                home.path(),
            )
        };
        assert_eq!(find("12345678-a", false), Some(file));
        assert_eq!(
            [find("12345678-a", true), find("12345678-b", false), find("é", false)],
            [None, None, None]
        );
    }

    #[test]
    fn only_a_prompt_that_ends_the_run_is_headless() {
        let is = |line| is_headless(&shlex::split(line).unwrap());
        assert!(is("-yp hi") && is("--acp") && !is("-i hi") && !is("hi"));
    }
}
