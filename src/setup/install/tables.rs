//! Our hooks as `[[hooks]]` tables at the end of a TOML file. All else in it stays byte for byte.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use toml::de::DeTable;

use super::command::is_ours;
use crate::clients::HookEntry;

fn parse<'a>(text: &'a str, file: &Path) -> Result<DeTable<'a>> {
    DeTable::parse(text).map(toml::Spanned::into_inner).map_err(|error| {
        let line =
            text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default().matches('\n').count()
                + 1;
        anyhow!("{}, line {line}: {}; it is left as it is", file.display(), error.message())
    })
}

/// Each of our tables: its event, its command, and its bytes with the line break that stands before it.
fn ours(text: &str, file: &Path) -> Result<Vec<(String, String, Range<usize>)>> {
    let root = parse(text, file)?;
    let mut found = Vec::new();
    for item in root.get("hooks").and_then(|hooks| hooks.get_ref().as_array()).into_iter().flatten() {
        let Some(table) = item.get_ref().as_table() else { continue };
        let field = |name: &str| {
            table.get(name).and_then(|value| value.get_ref().as_str()).unwrap_or_default().to_owned()
        };
        if !is_ours(&field("command")) {
            continue;
        }
        let (before, rest) = text.split_at(item.span().start);
        ensure!(
            rest.starts_with("[["),
            "our hook in {} is not a table of its own; change it yourself",
            file.display()
        );
        let last = table.values().map(|value| value.span().end).max().context("a table of ours is empty")?;
        let end = text[last..].find('\n').map_or(text.len(), |length| last + length + 1);
        let start = before.strip_suffix("\r\n").or(before.strip_suffix('\n')).unwrap_or(before).len();
        found.push((field("event"), field("command"), start..end));
    }
    Ok(found)
}

/// Our hooks in the layout of a JSON file, so that one check serves both.
pub fn as_json(text: &str, file: &Path) -> Result<Value> {
    let hooks: Value = ours(text, file)?
        .into_iter()
        .map(|(event, command, _)| (event, json!([{"command": command}])))
        .collect();
    Ok(json!({"hooks": hooks}))
}

pub fn without_ours(text: &str, file: &Path) -> Result<String> {
    let mut rest = text.to_owned();
    while let Some((.., bytes)) = ours(&rest, file)?.pop() {
        // Without a blank line before it, that line break still has to part the lines around it.
        let joins_lines = bytes.end < rest.len() && bytes.start > 0 && !rest[..bytes.start].ends_with('\n');
        rest.replace_range(bytes, if joins_lines { "\n" } else { "" });
    }
    Ok(rest)
}

pub fn with_ours(text: &str, entries: &[HookEntry], file: &Path) -> Result<String> {
    let present = ours(text, file)?;
    let is_same = |((event, command, _), entry): (&(String, String, _), &HookEntry)| {
        *event == entry.event && *command == entry.command
    };
    if present.len() == entries.len() && present.iter().zip(entries).all(is_same) {
        return Ok(text.into());
    }
    let (mut whole, end) = (without_ours(text, file)?, if text.contains("\r\n") { "\r\n" } else { "\n" });
    for HookEntry { event, command, .. } in entries {
        whole += &[
            "",
            "[[hooks]]",
            &format!("event = {}", json!(event)),
            &format!("command = {}", json!(command)),
            "",
        ]
        .join(end);
    }
    ensure!(
        DeTable::parse(&whole).is_ok(),
        "`hooks` in {} is not a list of [[hooks]] tables, so it is left as it is",
        file.display()
    );
    Ok(whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_uninstall_gives_back_the_very_bytes() {
        let file = Path::new("config.toml");
        let Some(crate::clients::Wiring::Tables { entries, .. }) =
            crate::clients::stored("kimi").wiring(file, "/a b/supervise".as_ref())
        else {
            panic!("Kimi's hooks are no tables")
        };
        let own = "[[hooks]]\nevent = 'Stop' # mine\ncommand = 'say done'\n";
        for text in ["", "a = 1", "a = 1\r\n\r\n# end\r\n", "\u{feff}a = 1\n", own] {
            let installed = with_ours(text, &entries, file).unwrap();
            assert_eq!(ours(&installed, file).unwrap().len(), entries.len());
            assert_eq!(with_ours(&installed, &entries, file).unwrap(), installed);
            assert_eq!(without_ours(&installed, file).unwrap(), text);
        }
        let later = with_ours("a = 1", &entries, file).unwrap() + own;
        assert_eq!(without_ours(&later, file).unwrap(), format!("a = 1\n{own}"));
        assert!(with_ours("hooks = []", &entries, file).is_err());
    }
}
