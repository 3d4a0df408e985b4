//! Which permission requests the secretary may answer. There are no default rules, and no rule can
//! cover a guarded file.

use std::path::{Path, PathBuf};

use crate::engine::config::Rule;
use crate::sys::text;

/// A path, and what the disk says of it.
pub struct InspectedPath {
    pub given: PathBuf,
    /// With its links followed. `None` if they form a loop.
    pub real: Option<PathBuf>,
    /// Its device and inode, if it has other names through hard links.
    pub shared_inode: Option<(u64, u64)>,
}

pub struct RequestFacts<'a> {
    /// The request is the secretary's own.
    pub is_own_request: bool,
    pub tool: &'a str,
    pub command: Option<&'a str>,
    /// The file that the tool would use.
    pub file: Option<InspectedPath>,
    /// Each word of the command, taken as a path.
    pub mentioned: Vec<InspectedPath>,
    pub guarded_places: Vec<InspectedPath>,
    /// The ends of paths that are guarded wherever they are.
    pub guarded_names: Vec<PathBuf>,
}

/// Says why not, unless a rule lets the secretary answer. The links in the rules' patterns must be resolved.
pub fn allow(rules: &[Rule], facts: &RequestFacts) -> Result<(), String> {
    let shown = |file: &InspectedPath| text::line(&file.given.to_string_lossy(), 500);
    if facts.is_own_request {
        return Err("an agent may not answer its own request".into());
    }
    if !rules.iter().any(|rule| covers(rule, facts)) {
        return Err("no rule lets the secretary answer this request".into());
    }
    // Nothing tells where a file's other names are, and a write changes them all.
    if let Some(file) = facts.file.as_ref().filter(|file| file.shared_inode.is_some()) {
        return Err(format!("no rule can cover {}, which has other names through hard links", shown(file)));
    }
    match facts.file.iter().chain(&facts.mentioned).find(|file| is_guarded(file, facts)) {
        Some(file) => Err(format!("no rule can cover {}", shown(file))),
        None => Ok(()),
    }
}

/// The parts of a command that may be paths.
pub fn words(command: &str) -> impl Iterator<Item = &str> {
    command.split(|c: char| c.is_whitespace() || "'\"<>=;&|()".contains(c)).filter(|word| !word.is_empty())
}

fn covers(rule: &Rule, facts: &RequestFacts) -> bool {
    match rule {
        Rule::Path { tool, path } => {
            let real = facts.file.as_ref().and_then(|file| file.real.as_deref());
            tool == facts.tool && real.is_some_and(|real| path.matches(real))
        }
        Rule::Command { tool, command } => {
            tool == facts.tool && facts.command.map(str::trim) == Some(command)
        }
        Rule::Action { .. } => false,
    }
}

/// Paths are compared in lower case, because most Macs take `.GIT` for `.git`.
fn lowercase(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

fn is_guarded(file: &InspectedPath, facts: &RequestFacts) -> bool {
    let Some(real) = file.real.as_deref().map(lowercase) else { return true };
    let is_guarded_name =
        |part: &Path| part.ends_with(".git") || facts.guarded_names.iter().any(|name| part.ends_with(name));
    let is_within = |place: &InspectedPath| {
        place.real.as_deref().is_some_and(|place| real.starts_with(lowercase(place)))
            || file.shared_inode.is_some() && place.shared_inode == file.shared_inode
    };
    lowercase(&file.given).ancestors().chain(real.ancestors()).any(is_guarded_name)
        || facts.guarded_places.iter().any(is_within)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn plain(path: &str) -> InspectedPath {
        InspectedPath { given: path.into(), real: Some(path.into()), shared_inode: None }
    }

    fn request<'a>(tool: &'a str, command: Option<&'a str>, file: Option<InspectedPath>) -> RequestFacts<'a> {
        RequestFacts {
            is_own_request: false,
            tool,
            command,
            file,
            mentioned: command.into_iter().flat_map(words).map(plain).collect(),
            guarded_places: vec![InspectedPath { shared_inode: Some((1, 1)), ..plain("/project/hooks") }],
            guarded_names: vec![".client/settings.json".into()],
        }
    }

    fn may_edit(tool: &str, file: InspectedPath) -> Result<(), String> {
        let rule = Rule::Path { tool: "Edit".into(), path: "/project/**".to_owned().try_into().unwrap() };
        allow(&[rule], &request(tool, None, Some(file)))
    }

    #[test]
    fn a_rule_for_a_path_needs_both_its_tool_and_its_pattern() {
        assert_eq!(may_edit("Edit", plain("/project/a")), Ok(()));
        assert!(
            may_edit("Edit", plain("/other/a")).is_err() && may_edit("Write", plain("/project/a")).is_err()
        );
    }

    #[test]
    fn a_file_is_judged_by_where_its_links_lead() {
        let linked =
            |real: Option<&str>| InspectedPath { real: real.map(PathBuf::from), ..plain("/project/a") };
        assert_eq!(may_edit("Edit", linked(Some("/project/b"))), Ok(()));
        for real in [Some("/other/a"), Some("/project/hooks/a"), Some("/project/.client/settings.json"), None]
        {
            assert!(may_edit("Edit", linked(real)).is_err(), "{real:?}");
        }
        let hard_linked = InspectedPath { shared_inode: Some((1, 2)), ..plain("/project/a") };
        assert!(may_edit("Edit", hard_linked).unwrap_err().contains("hard links"));
    }

    #[test]
    fn a_hard_link_is_guarded_only_if_it_is_one_with_a_guarded_file() {
        let mut facts = request("Bash", None, None);
        facts.guarded_places.push(plain("/project/settings"));
        let is_guarded_with =
            |shared_inode| is_guarded(&InspectedPath { shared_inode, ..plain("/project/a") }, &facts);
        assert_eq!([Some((1, 1)), Some((1, 2)), None].map(is_guarded_with), [true, false, false]);
    }

    #[test]
    fn no_rule_covers_the_secretarys_own_request_or_a_command_that_names_a_guarded_file() {
        let run = |command: &'static str, is_own_request| {
            let rule = Rule::Command { tool: "Bash".into(), command: command.into() };
            allow(&[rule], &RequestFacts { is_own_request, ..request("Bash", Some(command), None) })
        };
        assert_eq!(run("make", false), Ok(()));
        assert!(run("make", true).is_err() && run("make>/project/hooks/stop", false).is_err());
    }

    #[test]
    fn a_rule_for_an_action_covers_no_request() {
        let rule = Rule::Action { action: crate::engine::config::ActionName::Send, team: None };
        assert!(allow(&[rule], &request("Bash", Some("make"), None)).is_err());
    }

    #[test]
    fn no_rule_covers_a_command_that_names_a_loop_of_links() {
        let rule = Rule::Command { tool: "Bash".into(), command: "make".into() };
        let mentioned = vec![InspectedPath { real: None, ..plain("make") }];
        assert!(allow(&[rule], &RequestFacts { mentioned, ..request("Bash", Some("make"), None) }).is_err());
    }

    proptest! {
        #[test]
        fn a_rule_for_a_command_covers_nothing_added_to_it(command in "[a-z]+( [a-z]+)*", more in "\\PC*[!-~]\\PC*") {
            let rules = [Rule::Command { tool: "Bash".into(), command: command.clone() }];
            let is_covered = |tool, command: String| allow(&rules, &request(tool, Some(&command), None)).is_ok();
            prop_assert!(is_covered("Bash", command.clone() + "\n"));
            prop_assert!(!is_covered("Other", command.clone()));
            prop_assert!(!is_covered("Bash", command.clone() + &more));
            prop_assert!(!is_covered("Bash", more + &command));
        }

        #[test]
        fn all_in_a_git_folder_is_guarded_in_any_case_of_letters(
            above in "(/[a-z]{1,4}){0,3}", git in "\\.[gG][iI][tT]", below in "(/[a-z]{1,6}){0,3}",
        ) {
            let is_allowed = |middle: &str| may_edit("Edit", plain(&format!("/project{above}/{middle}{below}"))).is_ok();
            prop_assert!(!is_allowed(&git) && is_allowed("source"));
        }
    }
}
