//! What a client's file says, and the checks that it must pass. supervise-clients(5) has each key.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::hooks::HookRules;
use super::pattern::{Flaw, Pattern};
use super::resume::ResumeRules;
use super::screen::{InputRules, StateRules};
use super::session::SessionRule;
use crate::sys::process::{Env, kind};
use crate::sys::text;

/// No file can say all that we know of these.
pub(super) const IN_CODE: [&str; 5] = ["claude", "codex", "copilot", "gemini", "opencode"];
/// Every pane and every hook has some of these around it, so a client that was taken for one would hide all others.
const NO_CLIENTS: [&str; 9] =
    ["bash", "-bash", "/bin/zsh", "sh -c true", "tmux", "supervise status", "node", "python3", "vim"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    #[serde(skip)]
    pub(super) name: String,
    /// `None` for one of ours.
    #[serde(skip)]
    pub(super) path: Option<PathBuf>,
    #[serde(skip)]
    text: String,
    pub(super) program: Spanned<String>,
    command_line: Option<Pattern>,
    #[serde(default)]
    pub(super) home: Vec<String>,
    #[serde(default)]
    pub(super) osc: bool,
    pub(super) advice: Option<String>,
    #[serde(default)]
    pub(super) settings: Vec<PathBuf>,
    #[serde(default)]
    pub(super) project_settings: Vec<PathBuf>,
    #[serde(default)]
    pub(super) variables: BTreeMap<Spanned<String>, String>,
    #[serde(default)]
    pub(super) title: StateRules,
    #[serde(default)]
    pub(super) screen: StateRules,
    pub(super) input: Option<InputRules>,
    pub(super) hooks: Option<HookRules>,
    pub(super) session: Option<SessionRule>,
    pub(super) resume: Option<ResumeRules>,
}

impl Description {
    /// The error begins with the line.
    pub(super) fn parse(name: &str, text: &str, path: Option<&Path>) -> Result<Self, String> {
        let describe =
            |(offset, what): Flaw| format!("line {}: {}", line_at(text, offset), text::line(&what, 400));
        let parsed: Self = toml::from_str(text)
            .map_err(|error| describe((error.span().map_or(0, |span| span.start), error.message().into())))?;
        let parsed = Self { name: name.into(), path: path.map(Path::to_owned), text: text.into(), ..parsed };
        // A test checks ours.
        if path.is_some() {
            parsed.check().map_err(describe)?;
        }
        Ok(parsed)
    }

    fn check(&self) -> Result<(), Flaw> {
        let patterns = self.command_line.iter().chain(self.title.patterns()).chain(self.screen.patterns());
        let others = self
            .input
            .iter()
            .flat_map(InputRules::patterns)
            .chain(self.hooks.iter().flat_map(HookRules::patterns));
        for pattern in patterns.chain(others) {
            pattern.regex().map_err(|error| {
                (pattern.text.span().start, format!("this is no regular expression: {error}"))
            })?;
        }
        let (program, at_program) = (self.program.get_ref(), self.program.span().start);
        if program.is_empty() || program.contains(|c: char| c == '/' || c.is_whitespace() || c.is_control()) {
            return Err((
                at_program,
                "`program` is the bare name of a command; use `command_line` to match more".into(),
            ));
        }
        if self.command_line.is_none() && IN_CODE.contains(&program.as_str()) {
            return Err((at_program, format!("{program} is built in, and no file replaces it")));
        }
        for line in NO_CLIENTS {
            if kind::program(&[line.split(' ').next().unwrap_or_default().into()]) == program {
                return Err((
                    at_program,
                    format!("{program} runs other things too, so it cannot be a client; use `command_line`"),
                ));
            }
            if let Some(pattern) = self.command_line.as_ref().filter(|pattern| pattern.is_match(line)) {
                return Err((
                    pattern.text.span().start,
                    format!("this also matches `{line}`, which is no client"),
                ));
            }
        }
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if let Some(name) = self.variables.keys().find(|name| !is_name(name.get_ref())) {
            return Err((name.span().start, "this is no name for a variable".into()));
        }
        if self.sources().is_empty() {
            return Err((
                at_program,
                "nothing tells its state; add [title], [screen], [hooks] or `osc = true`".into(),
            ));
        }
        self.input.iter().try_for_each(InputRules::check)?;
        self.hooks.iter().try_for_each(HookRules::check)?;
        self.session.iter().try_for_each(SessionRule::check)?;
        self.resume.iter().try_for_each(ResumeRules::check)
    }

    pub(super) fn sources(&self) -> Vec<&'static str> {
        let all = [
            (self.osc, "OSC 7501"),
            (self.hooks.is_some(), "hooks"),
            (self.title.patterns().next().is_some(), "title"),
            (self.screen.patterns().next().is_some(), "screen"),
        ];
        all.into_iter().filter(|(is_there, _)| *is_there).map(|(_, name)| name).collect()
    }

    pub(super) fn is_run_by(&self, argv: &[String]) -> bool {
        let program = self.program.get_ref();
        kind::script(argv) == program
            || kind::shell_script(argv) == Some(program)
            || self
                .command_line
                .as_ref()
                .is_some_and(|pattern| pattern.is_match(&argv.join(" ").replace('\n', " ")))
    }

    /// The first of its homes whose variable is set.
    pub(super) fn home_in(&self, env: &Env) -> PathBuf {
        let resolve = |home: &String| {
            let (first, rest) = home.split_once('/').unwrap_or((home, ""));
            let base = match first.strip_prefix('$') {
                Some(variable) => env.path(variable)?,
                None if first == "~" => env.home(),
                None => return Some(env.home().join(home)),
            };
            Some(if rest.is_empty() { base } else { base.join(rest) })
        };
        self.home.iter().find_map(resolve).unwrap_or_else(|| env.home().join(format!(".{}", self.name)))
    }

    /// `toy.toml, line 3`.
    pub(super) fn place_of(&self, pattern: &Pattern) -> String {
        format!("{}.toml, line {}", self.name, line_at(&self.text, pattern.text.span().start))
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text.get(..offset).unwrap_or_default().matches('\n').count() + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flaw_is_named_with_its_line() {
        let title = "program = 'toy'\n[title]\nidle = 'x'\n";
        for (text, wanted) in [
            (format!("{title}working = '(busy'"), "line 4: this is no regular expression"),
            (format!("{title}wroking = 'busy'"), "line 4: unknown field `wroking`"),
            (format!("{title}working = 3"), "line 4: invalid type"),
            (format!("{title}[input]\nline = '> .*'"), "line 5: it needs one group"),
            (format!("{title}[resume]\narguments = ['--continue']"), "line 5: these must hold {session}"),
            (
                format!("{title}[hooks]\nfile = 'h'\nevents = [{{name = 'a b', means = 'done'}}]"),
                "line 6: an event's name",
            ),
            (format!("\ncommand_line = '.'\n{title}"), "line 2: this also matches `bash`"),
            (title.replace("toy", "node"), "line 1: node runs other things too"),
            (title.replace("toy", "/bin/toy"), "line 1: `program` is the bare name"),
            ("\n\nprogram = 'toy'".into(), "line 3: nothing tells its state"),
            ("[title]\nidle = 'x'".into(), "line 1: missing field `program`"),
        ] {
            let error = Description::parse("toy", &text, Some("toy.toml".as_ref())).err().unwrap();
            assert!(error.starts_with(wanted), "{error}");
        }
    }
}
