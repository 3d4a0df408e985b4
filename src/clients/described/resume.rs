//! Resuming by a file's rules. A flag that the file does not list may be a limit, so it refuses the resume.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use toml::Spanned;

use super::pattern::Flaw;
use crate::clients::flags::Grammar;
use crate::clients::resume::{ResumeCommand, ResumeRequest};
use crate::sys::text;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResumeRules {
    arguments: Spanned<Vec<String>>,
    #[serde(default)]
    pub provider_variables: Vec<String>,
    needs_flags: Option<bool>,
    mode_flag: Option<String>,
    #[serde(default)]
    modes: Vec<String>,
    #[serde(default)]
    kept: String,
    #[serde(default)]
    kept_with_value: String,
    #[serde(default)]
    kept_with_values: String,
    #[serde(default)]
    dropped: String,
    #[serde(default)]
    dropped_with_value: String,
}

impl ResumeRules {
    pub fn check(&self) -> Result<(), Flaw> {
        let flaw = |what: &str| Err((self.arguments.span().start, what.into()));
        if !self.arguments.get_ref().iter().any(|word| word.contains("{session}")) {
            return flaw("these must hold {session}, or another conversation could be resumed");
        }
        if self.mode_flag.is_some() == self.modes.is_empty() {
            return flaw("`mode_flag` and `modes` go together");
        }
        Ok(())
    }

    pub fn command(&self, request: &ResumeRequest) -> Result<ResumeCommand> {
        ensure!(
            !request.hides_flags || self.needs_flags == Some(false),
            "it hides its flags, which may have limited it"
        );
        let Self { kept, kept_with_value, kept_with_values, dropped, dropped_with_value, .. } = self;
        let (nothing, one) = (format!("{kept} {dropped}"), format!("{kept_with_value} {dropped_with_value}"));
        let grammar = Grammar { nothing: &nothing, one: &one, optional: "", many: kept_with_values };
        let mut line = grammar.parse(request.arguments)?;
        let began_in = self.mode_flag.as_ref().and_then(|flag| line.values(flag).last()).map(str::to_owned);
        line.remove(&format!("{dropped} {dropped_with_value}"));
        if let Some(flag) =
            line.flags.iter().find(|flag| !flag.is(&format!("{kept} {kept_with_value} {kept_with_values}")))
        {
            bail!("its client's file does not list the flag {}", text::line(&flag.name, 40));
        }
        let mut command = ResumeCommand::default();
        if let Some(session) =
            request.session.filter(|session| request.has_conversation && session.is_blank != Some(true))
        {
            ensure!(!session.id.starts_with('-'), "its session's id would pass for a flag");
            command
                .arguments
                .extend(self.arguments.get_ref().iter().map(|word| word.replace("{session}", &session.id)));
        }
        // A change of mode between turns is not seen, so it comes back only in one that asks.
        if let Some((flag, widest)) = self.mode_flag.as_ref().zip(self.modes.last()) {
            let had = request.mode.reported.or(began_in.as_deref());
            let mode = self.modes.iter().find(|mode| had == Some(mode)).unwrap_or(widest);
            command.arguments.extend([flag.clone(), mode.clone()]);
            command.notes.extend(had.filter(|had| had != mode).map(|had| {
                format!("it is in {mode} mode: it may have left {} mode unseen", text::line(had, 40))
            }));
        }
        command.arguments.extend(line.words()?);
        Ok(command)
    }
}

#[cfg(test)]
mod tests {
    use crate::clients::resume::with_request;

    #[test]
    fn it_comes_back_with_its_limits_and_in_no_wide_mode() {
        let qwen =
            super::super::description::Description::parse("qwen", include_str!("shipped/qwen.toml"), None)
                .unwrap();
        let command = |line| {
            with_request(line, None, true, "/".as_ref(), |request| {
                qwen.resume.as_ref().unwrap().command(request)
            })
            .map(|command| command.arguments.join(" "))
            .map_err(|error| error.to_string())
        };
        let resumed = command("--yolo -i 'fix it' -m big --exclude-tools a b");
        assert_eq!(resumed.unwrap(), "--resume S --approval-mode default -m big --exclude-tools a b");
        assert_eq!(command("--approval-mode plan").unwrap(), "--resume S --approval-mode plan");
        assert!(command("--read-only").unwrap_err().contains("does not list the flag --read-only"));
    }
}
