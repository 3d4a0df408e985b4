//! Finding an agent's session by a file that its client names after the process.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::pattern::Flaw;
use crate::clients::instance::Instance;
use crate::sys::{store, text};

const SESSION: &str = "{session}";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionRule {
    file: Spanned<String>,
    field: Option<String>,
}

impl SessionRule {
    pub fn check(&self) -> Result<(), Flaw> {
        let (file, flaw) = (self.file.get_ref(), |what: &str| Err((self.file.span().start, what.into())));
        match (file.contains("{pid}"), file.split('/').any(|part| part == SESSION), &self.field) {
            (false, ..) => flaw("it must hold {pid}, or the session could be another agent's"),
            (_, true, Some(_)) | (_, false, None) => {
                flaw("the id is either a folder in it, written {session}, or in `field`")
            }
            _ => Ok(()),
        }
    }

    pub fn find(&self, agent: &Instance) -> Option<String> {
        // The session that it was last in is tried first, which saves a walk through all.
        let known = agent.session.filter(|id| !id.contains(['/', '*']));
        let (file, folder) =
            known.and_then(|id| self.file_of(agent, id)).or_else(|| self.file_of(agent, "*"))?;
        let id = match &self.field {
            Some(field) => store::load::<Value>(&file)?[field].as_str()?.to_owned(),
            None => folder?,
        };
        Some(text::line(&id, 200))
    }

    /// The one file that fits, and the name of its session's folder. An older one was left by an earlier owner of the pid.
    fn file_of(&self, agent: &Instance, session: &str) -> Option<(PathBuf, Option<String>)> {
        let mut found = vec![(agent.home.to_owned(), None)];
        for part in self.file.get_ref().split('/') {
            let wanted = part.replace("{pid}", &agent.process.pid.to_string()).replace(SESSION, session);
            let step = |(folder, id): (PathBuf, Option<String>)| {
                let names = match wanted.split_once('*') {
                    None => vec![wanted.clone()],
                    Some((before, after)) => store::list(&folder)
                        .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))
                        .filter(|name| name.starts_with(before) && name.ends_with(after))
                        .collect(),
                };
                names.into_iter().map(move |name| {
                    (folder.join(&name), if part == SESSION { Some(name) } else { id.clone() })
                })
            };
            found = found.into_iter().flat_map(step).collect();
        }
        found.retain(|(file, _)| agent.may_have_written(file));
        found.pop().filter(|_| found.is_empty())
    }
}
