//! Reading a title and a screen by a file's patterns.

use serde::Deserialize;

use super::pattern::{Flaw, Pattern};
use crate::model::activity::Activity;
use crate::model::reason::{Dialog, Failure};
use crate::model::screen::{Input, Screen};
use crate::sys::text;

/// The patterns see this many of the last lines that are not blank.
const TAIL: usize = 20;
/// No more lines than this, other than blank ones, stand below an input box.
const MOST_BELOW: usize = 5;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StateRules {
    permission: Option<Pattern>,
    question: Option<Pattern>,
    waiting: Option<Pattern>,
    working: Option<Pattern>,
    error: Option<Pattern>,
    idle: Option<Pattern>,
    /// It has had no prompt, so whatever ran was its start.
    unused: Option<Pattern>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InputRules {
    top: Option<Pattern>,
    bottom: Option<Pattern>,
    line: Pattern,
    placeholder: Option<Pattern>,
}

impl StateRules {
    /// A dialog comes first, since to miss one is the worst mistake.
    fn all(&self) -> impl Iterator<Item = (&'static str, &Pattern)> {
        let Self { permission, question, waiting, working, error, idle, .. } = self;
        let all = [
            ("permission", permission),
            ("question", question),
            ("waiting", waiting),
            ("working", working),
            ("error", error),
            ("idle", idle),
        ];
        all.into_iter().filter_map(|(key, pattern)| Some((key, pattern.as_ref()?)))
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.all().map(|(_, pattern)| pattern).chain(&self.unused)
    }

    /// The first that matches, with its key.
    pub fn matching(&self, text: &str) -> Option<(&'static str, &Pattern)> {
        self.all().find(|(_, pattern)| pattern.is_match(text))
    }

    pub fn read(&self, text: &str) -> Option<Activity> {
        Some(match self.matching(text)?.0 {
            "permission" => Activity::Waiting(Dialog::Permission.saying("permission")),
            "question" => Activity::Waiting(Dialog::QUESTION.saying("question")),
            "waiting" => Activity::Waiting(Dialog::Other.saying("dialog")),
            "working" => Activity::Working,
            "error" => Activity::Failed(Failure::Other.saying("the turn failed")),
            _ => Activity::Ready,
        })
    }
}

impl InputRules {
    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        [&self.top, &self.bottom, &self.placeholder].into_iter().flatten().chain([&self.line])
    }

    pub fn check(&self) -> Result<(), Flaw> {
        let flaw = |what: &str| Err((self.line.text.span().start, what.into()));
        if !self.line.regex().is_ok_and(|regex| regex.captures_len() == 2) {
            return flaw("it needs one group in brackets, around what has been typed");
        }
        if self.top.is_some() != self.bottom.is_some() {
            return flaw("`top` and `bottom` go together");
        }
        Ok(())
    }

    /// `lines` ends with one that is not blank.
    fn read(&self, lines: &[String]) -> Option<Input> {
        let (first, end) = match self.top.as_ref().zip(self.bottom.as_ref()) {
            Some((top, bottom)) => {
                let end = lines.iter().rposition(|line| bottom.is_match(line))?;
                (lines[..end].iter().rposition(|line| top.is_match(line))? + 1, end)
            }
            None => (lines.len().checked_sub(1)?, lines.len()),
        };
        let below = lines.iter().skip(end + 1).filter(|line| !line.is_empty()).count();
        let regex = self.line.regex().ok().filter(|_| first < end && below <= MOST_BELOW)?;
        let border = if self.top.is_some() { lines[first - 1].as_str() } else { "" };
        let margin = &border[..border.len() - border.trim_start().len()];
        let inside = lines[first..end].iter().map(|line| line.strip_prefix(margin).unwrap_or(line));
        let rows = inside.map(|line| Some(regex.captures(line)?.get(1)?.as_str().trim()));
        let typed: String = rows.collect::<Option<Vec<_>>>()?.join("\n").replace(text::is_invisible, "");
        let is_empty = typed.trim().is_empty()
            || self.placeholder.as_ref().is_some_and(|hint| hint.is_match(typed.trim()));
        match is_empty {
            true if looks_like_a_dialog(&lines[first.saturating_sub(3)..]) => None,
            true => Some(Input::Empty),
            false => Some(Input::holding(&typed)),
        }
    }
}

/// A file may lack the pattern for some dialog, or be wrong about its box. No paste may answer that dialog.
fn looks_like_a_dialog(lines: &[String]) -> bool {
    let asks_yes_or_no =
        |line: &String| ["y/n", "yes/no", "(y)es"].iter().any(|sign| line.to_lowercase().contains(sign));
    let is_chosen_option = |line: &String| {
        let rest = line
            .trim_start_matches([' ', '│'])
            .strip_prefix(['❯', '›', '▶', '●', '>', '→'])
            .map(str::trim_start);
        rest.is_some_and(|rest| {
            rest.starts_with(|c: char| c.is_ascii_digit()) && rest[1..].starts_with(['.', ')'])
        })
    };
    lines.iter().any(|line| asks_yes_or_no(line) || is_chosen_option(line))
}

pub fn tail(lines: &[String]) -> String {
    let mut last: Vec<&str> =
        lines.iter().rev().map(String::as_str).filter(|line| !line.is_empty()).take(TAIL).collect();
    last.reverse();
    last.join("\n")
}

pub fn read(states: &StateRules, input: Option<&InputRules>, lines: &[String]) -> Screen {
    let activity = states.read(&tail(lines));
    if activity.as_ref().is_some_and(Activity::is_waiting) {
        return Screen { activity, ..Screen::default() };
    }
    let used = lines.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1);
    let input = input.and_then(|rules| rules.read(&lines[..used])).unwrap_or_default();
    // Where a turn always shows, a box with no sign of one is at rest.
    let is_at_rest = input != Input::Absent && states.working.is_some() && states.idle.is_none();
    let is_unused = states.unused.as_ref().is_some_and(|pattern| pattern.is_match(&lines.join("\n")));
    let may_be_dialog =
        input != Input::Empty && looks_like_a_dialog(&lines[used.saturating_sub(TAIL / 2)..used]);
    Screen {
        is_unused,
        may_be_dialog,
        ..Screen::prompt(activity.or(is_at_rest.then_some(Activity::Ready)), input)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_that_may_be_a_dialog_is_none_whatever_the_file_says() {
        let rules: InputRules = toml::from_str("line = '^.*>(.*)'").unwrap();
        let input = |screen: &str| {
            read(&StateRules::default(), Some(&rules), &screen.lines().map(String::from).collect::<Vec<_>>())
                .input
        };
        assert_eq!(input("Done.\n>\n\n"), Input::Empty);
        assert_eq!(input("Done.\n> a draft"), Input::Text("a draft".into()));
        assert_eq!(input(">\nmore output"), Input::Absent);
        assert!(read(&StateRules::default(), Some(&rules), &["> 1. Yes".into()]).may_be_dialog);
        assert_eq!(input("Delete it? [Y/n] >"), Input::Absent);
        assert_eq!(input("❯ 1. Yes\n  2. No\n>"), Input::Absent);
    }

    fn read_as(file: &str, screen: &str) -> Screen {
        let client = super::super::description::Description::parse("client", file, None).ok().unwrap();
        read(&client.screen, client.input.as_ref(), &screen.lines().map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn a_box_is_read_the_same_however_far_it_is_indented() {
        for margin in ["", "  "] {
            let screen =
                ["─────", "> one", "  > two", "─────"].map(|line| format!("{margin}{line}\n")).concat();
            assert_eq!(
                read_as(include_str!("shipped/qwen.toml"), &screen).input,
                Input::Text("one\n> two".into())
            );
        }
    }

    #[test]
    fn kimi_is_not_at_rest_while_it_may_yet_ask_for_trust() {
        let activity = |footer| {
            read_as(include_str!("shipped/kimi.toml"), &format!(" ╭────╮\n │ >  │\n ╰────╯\n{footer}"))
                .activity
        };
        assert_eq!(["", " mock  ~/project"].map(activity), [Some(Activity::Working), Some(Activity::Ready)]);
    }
}
