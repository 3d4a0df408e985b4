//! `codex resume`. A thread gets the model, the sandbox and the approval policy that it last had.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::grammar::GRAMMAR;
use super::{Codex, policy, rollout};
use crate::clients::Resumes;
use crate::clients::resume::{self, ResumeCommand, ResumeRequest};
use crate::model::profile::Session;
use crate::sys::process::Env;

/// These choose a thread or a folder, or belong to the first prompt.
const FOR_FIRST_START: &str = "--all --last --include-non-interactive --worktree -C --cd -i --image";

impl Resumes for Codex {
    fn address_files(&self) -> &'static [&'static str] {
        &["config.toml", ".codex/config.toml"]
    }

    fn config_variable(&self, home: &Path) -> Option<(&str, PathBuf)> {
        Some(("CODEX_HOME", home.into()))
    }

    fn provider_variables(&self, env: &Env, home: &Path, _folder: &Path) -> Vec<String> {
        let mut names = resume::starting_with(env, &["OPENAI_", "CODEX_API_KEY", "AZURE_OPENAI_"]);
        let config = super::config(home);
        let providers = config["model_providers"].as_object().into_iter().flat_map(|all| all.values());
        let keys = providers.filter_map(|provider| provider["env_key"].as_str());
        names.extend(keys.filter(|name| env.get(name).is_some()).map(String::from));
        names
    }

    fn transcript(&self, session: &Session, home: &Path) -> Option<PathBuf> {
        rollout::find(home, &session.id).filter(|_| session.is_blank != Some(true))
    }

    fn command(&self, request: &ResumeRequest) -> Result<ResumeCommand> {
        let rollout = request.session.and_then(|session| rollout::find(request.home, &session.id));
        let was_prompt = |word: &str| rollout.as_ref().is_some_and(|file| rollout::opens_with(file, word));
        let mut line = GRAMMAR.parse(&GRAMMAR.settle_unknown(request.arguments, was_prompt))?;
        ensure!(!line.has("--cloud --remote"), "its thread is kept by another machine");
        let Some(session) = request.session.filter(|_| request.has_conversation) else {
            line.remove("--all --last --include-non-interactive -i --image");
            return Ok(ResumeCommand { arguments: line.words()?, ..ResumeCommand::default() });
        };
        line.remove(FOR_FIRST_START);
        let settings = rollout.as_deref().and_then(policy::last_settings);
        let mut arguments = vec!["resume".into(), session.id.clone()];
        // From any other folder than the thread's own, it would ask which to use.
        let folder = rollout.and_then(|path| rollout::folder(&path));
        if let Some(folder) = folder.filter(|folder| Path::new(folder) != request.folder) {
            ensure!(
                Path::new(&folder).is_dir(),
                "its folder {} is gone",
                crate::sys::paths::shown(folder.as_ref())
            );
            arguments.extend(["--cd".into(), folder]);
        }
        // Until its first turn is recorded, its flags are all that has chosen its limits.
        if let Some(settings) = settings {
            let homes =
                request.folder.ancestors().map(|folder| folder.join(".codex")).chain([request.home.into()]);
            let mut tables = homes.map(|home| super::config(&home)["sandbox_workspace_write"].clone());
            let configured = tables.find(|table| table.is_object()).unwrap_or_default();
            arguments.extend(policy::flags(&mut line, &settings, &configured)?);
        }
        arguments.extend(line.words()?);
        Ok(ResumeCommand { arguments, ..ResumeCommand::default() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_is_kept_elsewhere_or_whose_folder_is_gone_is_refused() {
        let (home, id) = (tempfile::tempdir().unwrap(), "00000000-0000-0000-0000-000000000001");
        let (day, work) = (home.path().join("sessions/2026/01/02"), home.path().join("work"));
        std::fs::create_dir_all(&day).unwrap();
        let opening = serde_json::json!({"type": "session_meta", "payload": {"cwd": work}});
        std::fs::write(day.join(format!("rollout-{id}.jsonl")), format!("{opening}\n")).unwrap();
        let refusal = |line| {
            let session = Some(&Session { id: id.into(), ..Session::default() });
            let command = crate::clients::resume::with_request(line, None, true, home.path(), |request| {
                Codex.command(&ResumeRequest { session, ..*request })
            });
            command.err().map(|error| error.to_string())
        };
        assert!(refusal("").unwrap().contains("is gone"));
        std::fs::create_dir(work).unwrap();
        assert_eq!(refusal(""), None);
        assert!(refusal("--remote elsewhere").unwrap().contains("another machine"));
    }

    #[test]
    fn flags_that_would_choose_another_thread_or_undo_its_limits_are_not_given_again() {
        let (home, id) = (tempfile::tempdir().unwrap(), "00000000-0000-0000-0000-000000000001");
        let day = home.path().join("sessions/2026/01/02");
        std::fs::create_dir_all(&day).unwrap();
        let turn =
            serde_json::json!({"type": "turn_context", "payload": {"sandbox_policy": {"type": "read-only"}}});
        // A rewind goes on in a file whose name ends in another id.
        std::fs::write(day.join(format!("rollout-1-{id}_{}.jsonl", id.replace('1', "2"))), turn.to_string())
            .unwrap();
        let line = "--last --worktree --sandbox danger-full-access --search";
        let session = Some(&Session { id: id.into(), ..Session::default() });
        let command = resume::with_request(line, None, true, home.path(), |request| {
            Codex.command(&ResumeRequest { session, ..*request })
        });
        assert_eq!(command.unwrap().arguments, ["resume", id, "-s", "read-only", "--search"]);
    }
}
