//! A tool's input as a person reads it best: a command as a command, and an edit as a diff. No field is left out.

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::Value;
use similar::algorithms::{Capture, Compact, Replace, myers};

use crate::clients::json::Fields;
use crate::model::request::{Part, PartKind};
use crate::sys::{paths, store, text};

const LARGEST_FILE: u64 = 1 << 20;
/// After this the diff is still right, though longer than it need be.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);
const CONTEXT_LINES: usize = 3;

pub fn of(tool: &str, input: &Value, cwd: &Path) -> Vec<Part> {
    let part = |kind, text: &str| Part { kind, text: text::lines(text) };
    let has = |names: &[&str]| names.iter().all(|name| input[name].is_string());
    let path = cwd.join(input.text("/file_path"));
    let file = || paths::shown(path.strip_prefix(cwd).unwrap_or(&path));
    let (heading, main, shown): (_, _, &[&str]) = match tool {
        "ExitPlanMode" if has(&["plan"]) => return vec![part(PartKind::Markdown, input.text("/plan"))],
        "Bash" if has(&["command"]) => {
            (tool.into(), Some(part(PartKind::Command, input.text("/command"))), &["command"])
        }
        "Edit" if has(&["file_path", "old_string", "new_string"]) => {
            let diff = diff(input.text("/old_string"), input.text("/new_string"));
            (
                format!("Edit {}", file()),
                Some(part(PartKind::Diff, &diff)),
                &["file_path", "old_string", "new_string"],
            )
        }
        "Write" if has(&["file_path", "content"]) => {
            let (heading, old) = match store::read_plain(&path, LARGEST_FILE).ok() {
                Some(old) => (format!("Replace {}", file()), old),
                None if path.exists() => {
                    (format!("Replace {} (what it holds now cannot be shown)", file()), Vec::new())
                }
                None => (format!("Create {}", file()), Vec::new()),
            };
            let diff = diff(&String::from_utf8_lossy(&old), input.text("/content"));
            (heading, Some(part(PartKind::Diff, &diff)), &["file_path", "content"])
        }
        _ => (tool.into(), None, &[]),
    };
    let rest = fields(input, |name, value| {
        !shown.contains(&name) && (name, value) != ("replace_all", &Value::Bool(false))
    });
    let heading = part(PartKind::Heading, &format!("{heading} in {}", paths::shown(cwd)));
    [heading].into_iter().chain(main).chain((!rest.is_empty()).then(|| part(PartKind::Text, &rest))).collect()
}

/// A line or more for each field that is wanted.
pub fn fields(input: &Value, is_wanted: impl Fn(&str, &Value) -> bool) -> String {
    let line = |(name, value): (&String, &Value)| {
        format!("{name}: {}", value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned))
    };
    let all = input.as_object().into_iter().flatten();
    all.filter(|(name, value)| is_wanted(name, value)).map(line).collect::<Vec<_>>().join("\n")
}

fn diff(old: &str, new: &str) -> String {
    let [old, new] = &[old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    // TextDiff chooses its algorithm at run time, and so would add all of them to the binary.
    let mut found = Compact::new(Replace::new(Capture::new()), old, new);
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let Ok(()) = myers::diff_deadline(&mut found, old, 0..old.len(), new, 0..new.len(), deadline);
    let hunk = |ops: &Vec<similar::DiffOp>| {
        let changes = ops.iter().flat_map(|op| op.iter_changes(old, new));
        let lines =
            changes.map(|change| format!("{}{}", change.tag(), change.value().trim_end_matches('\n')));
        lines.collect::<Vec<_>>().join("\n")
    };
    let ops = found.into_inner().into_inner().into_ops();
    similar::group_diff_ops(ops, CONTEXT_LINES).iter().map(hunk).collect::<Vec<_>>().join("\n@@\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_is_a_diff_and_no_field_is_hidden() {
        use serde_json::json;
        let folder = tempfile::tempdir().unwrap();
        let texts = |tool, input: Value| {
            of(tool, &input, folder.path()).into_iter().map(|part| part.text).collect::<Vec<_>>()
        };
        let edit = texts(
            "Edit",
            json!({"file_path": "a", "old_string": "x\ny\n", "new_string": "x\n\u{202e}z", "replace_all": true}),
        );
        assert!(edit[0].starts_with("Edit a in "));
        assert_eq!(edit[1..], [" x\n-y\n+\\u{202e}z", "replace_all: true"]);
        let returns = texts("Edit", json!({"file_path": "a", "old_string": "x\ry", "new_string": "x\rz"}));
        assert_eq!(returns[1], "-x\\ry\n+x\\rz");

        let lines = |changed: [u8; 2]| -> String {
            (1..=20).map(|n| if changed.contains(&n) { "new\n".into() } else { format!("{n}\n") }).collect()
        };
        std::fs::write(folder.path().join("b"), lines([0, 0])).unwrap();
        let write = texts("Write", json!({"file_path": "b", "content": lines([1, 20])}));
        assert!(write[0].starts_with("Replace b in "));
        assert_eq!(write[1], "-1\n+new\n 2\n 3\n 4\n@@\n 17\n 18\n 19\n-20\n+new");
        std::fs::File::create(folder.path().join("b")).unwrap().set_len(1 << 30).unwrap();
        assert!(texts("Write", json!({"file_path": "b", "content": "x"}))[0].contains("cannot be shown"));

        let bash = texts("Bash", json!({"command": "make", "dangerouslyDisableSandbox": true}));
        assert_eq!(bash[1..], ["make", "dangerouslyDisableSandbox: true"]);
        assert_eq!(texts("Edit", json!({"old_string": 1}))[1], "old_string: 1");
    }
}
