//! Matchers that can never match. A list of names is compared exactly, and anything else is a regular expression.

use regex_lite::Regex;

const TOOLS: &str = "Agent AskUserQuestion Bash BashOutput Edit EnterPlanMode EnterWorktree ExitPlanMode Glob Grep \
    KillShell LS LSP MultiEdit NotebookEdit NotebookRead PowerShell Read SendMessage Skill Task TaskCreate TaskGet \
    TaskList TaskOutput TaskStop TaskUpdate TeamCreate TeamDelete TodoWrite ToolSearch WebFetch WebSearch Write";

/// What the matcher of an event is compared with, and whether there can be other values.
fn values(event: &str) -> Option<(&'static str, bool)> {
    Some(match event {
        "PreToolUse" | "PostToolUse" | "PostToolUseFailure" | "PermissionRequest" | "PermissionDenied" => {
            (TOOLS, true)
        }
        "SessionStart" => ("startup resume clear compact fork", false),
        "SessionEnd" => ("clear resume logout prompt_input_exit bypass_permissions_disabled other", false),
        "PreCompact" | "PostCompact" => ("manual auto", false),
        // The other events ignore their matcher, or compare it with names of the user's.
        _ => return None,
    })
}

pub fn is_about_tool(event: &str) -> bool {
    values(event).is_some_and(|(values, _)| values == TOOLS)
}

/// The fix, if `matcher` certainly matches nothing at `event`.
pub fn never_matches(event: &str, matcher: &str) -> Option<String> {
    let (values, allows_others) = values(event).filter(|_| !matches!(matcher, "" | "*"))?;
    let known = || values.split_whitespace();
    let one_of = || (!allows_others).then(|| format!("match one of: {}", values.replace(' ', ", ")));
    if matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c)) {
        let fix = |name: &str| match known().find(|value| value.eq_ignore_ascii_case(name)) {
            Some(value) => (value != name).then(|| format!("write {value}: case matters")),
            None if name.starts_with("mcp__") && name.matches("__").count() == 1 => {
                Some(format!("write {name}__.*"))
            }
            None if name.contains(' ') && name.split(' ').any(|word| !known().any(|tool| tool == word)) => {
                Some("match the tool's name alone".into())
            }
            None => one_of(),
        };
        let fixes: Option<Vec<String>> = matcher.split(['|', ',']).map(|name| fix(name.trim())).collect();
        return fixes?.into_iter().next();
    }
    let rule_of = |part: &str| {
        let (tool, inside) = part.strip_suffix(')')?.split_once('(')?;
        // `Task(Create|Update)` is a pattern for two tools.
        let is_suffix = inside.starts_with('?')
            || inside
                .split('|')
                .all(|end| end.starts_with(char::is_uppercase) && end.chars().all(char::is_alphabetic));
        known().find(|known| *known == tool && !is_suffix)
    };
    let as_rule = || {
        let tools: Option<Vec<&str>> =
            matcher.split_inclusive(")|").map(|part| rule_of(part.trim_end_matches('|'))).collect();
        Some(format!("that is a permission rule; match {}, and test the rest in the hook", tools?.first()?))
    };
    match Regex::new(matcher) {
        Ok(pattern) if known().any(|value| pattern.is_match(value)) => None,
        // JavaScript has look-around and more, which our engine lacks.
        Err(_) if ["(?", "\\", "{", "[^]"].iter().any(|sign| matcher.contains(sign)) => None,
        Err(_) => as_rule().or(Some("it is no valid regular expression; \".*\" stands for any text".into())),
        Ok(_) if let Some(name) = known().find(|name| matcher.eq_ignore_ascii_case(&format!("^{name}$"))) => {
            Some(format!("write {name}: case matters"))
        }
        Ok(_)
            if matcher.contains("==")
                || as_rule().is_none()
                    && !matcher.contains(['|', '[', '?'])
                    && matcher.contains([' ', ':']) =>
        {
            Some("match the tool's name alone, and test the rest in the hook".into())
        }
        Ok(_) => as_rule().or_else(one_of),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_can_never_match_is_reported() {
        for matcher in [
            "Bash(git:*)",
            "Edit(README.md)",
            "Edit:*.ts",
            "Bash.*git commit",
            "^bash$",
            "Bash(*)",
            "Bash(a *)|Edit(*.ts)",
            "bash",
            "edit|write",
            "*.ts",
            "(Edit",
            "mcp__db",
            "tool == \"Bash\"",
        ] {
            assert!(never_matches("PreToolUse", matcher).is_some(), "{matcher}");
        }
        for matcher in [
            "",
            "*",
            ".*",
            "Edit|write",
            "Edit, Write",
            "NewTool",
            "Task(Create|Foo)",
            "Bash(.*)",
            "mcp__db__.*",
            "^(?!Read)",
            "Bash(x)|Edit",
        ] {
            assert_eq!(never_matches("PreToolUse", matcher), None, "{matcher}");
        }
        assert!(never_matches("SessionStart", "Bash").is_some());
        assert_eq!(
            (never_matches("SessionStart", "start.*"), never_matches("Stop", "Bash(x)")),
            (None, None)
        );
    }

    proptest::proptest! {
        #[test]
        fn a_matcher_that_matches_a_tool_is_never_reported(matcher in r"(Bash|Edit|[.*()|^$: x]){1,6}") {
            let is_reported = never_matches("PreToolUse", &matcher).is_some();
            let whole = if matcher.contains(['.', '*', '(', ')', '^', '$', ':']) { matcher } else { format!("^({matcher})$") };
            assert!(!(is_reported && Regex::new(&whole).is_ok_and(|pattern| pattern.is_match("Bash"))));
        }
    }
}
