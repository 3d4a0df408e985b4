//! Edits JSON as text. Each edit splices one span, and removing what was appended undoes it to the byte.
//!
//! jsonc-parser's `cst` is not used, because it lays out anew what it edits. A test below shows what is lost.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ast};
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

use crate::sys::refusal::refusal;

/// All that JSON allows between tokens. A comment may hold other kinds of space, which must not be copied out of it.
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone, Debug, PartialEq)]
pub enum PathStep {
    Key(String),
    Index(usize),
}

impl PathStep {
    pub fn key(name: &str) -> Self {
        Self::Key(name.into())
    }

    pub fn join(path: &[Self]) -> String {
        let one = |step: &Self| match step {
            Self::Key(name) => format!("/{name}"),
            Self::Index(n) => format!("/{n}"),
        };
        path.iter().map(one).collect()
    }
}

/// What the program that owns a file accepts in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    Strict,
    Commented,
}

/// A JSON object, as its author laid it out. Every edit leaves it valid.
pub struct Document {
    bom: &'static str,
    text: String,
}

/// Where a value is in the text, and where its entries are, keys included.
struct Node {
    span: Range<usize>,
    entries: Vec<Range<usize>>,
}

impl Document {
    /// As strict as the client is: with a stray comment or a trailing comma, it would ignore the file.
    pub fn parse(text: &str, file: &Path, syntax: Syntax) -> Result<Self> {
        let (bom, text) = text.strip_prefix('\u{feff}').map_or(("", text), |rest| ("\u{feff}", rest));
        let plain = if syntax == Syntax::Commented { blank_comments(text) } else { text.into() };
        match serde_json::from_str::<Value>(&plain) {
            Ok(Value::Object(_)) => Ok(Self { bom, text: text.into() }),
            Ok(_) => bail!(
                "{} does not hold a JSON object at line 1 column 1, and is left as it is",
                file.display()
            ),
            Err(_) if let Some((line, column)) = first_comment(&plain) => bail!(refusal!("{} is not valid JSON: it has a comment at line {line} column {column}, and may have none; it is left as it is", file.display()).hint("take the comment out, and try again")),
            Err(error) => bail!(refusal!("{} is not valid JSON: {error}; it is left as it is", file.display()).hint("mend it, and try again")),
        }
    }

    pub fn into_text(self) -> String {
        self.bom.to_owned() + &self.text
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(&blank_comments(&self.text)).unwrap_or_default()
    }

    fn node(&self, path: &[PathStep]) -> Option<Node> {
        let root =
            jsonc_parser::parse_to_ast(&self.text, &Default::default(), &Default::default()).ok()?.value?;
        let value = path.iter().try_fold(&root, |value, step| match (value, step) {
            // Of two equal keys, the last is the one in force.
            (ast::Value::Object(object), PathStep::Key(name)) => {
                Some(&object.properties.iter().rfind(|p| p.name.as_str() == name)?.value)
            }
            (ast::Value::Array(array), PathStep::Index(n)) => array.elements.get(*n),
            _ => None,
        })?;
        let entries = match value {
            ast::Value::Object(object) => {
                object.properties.iter().map(|entry| entry.start()..entry.end()).collect()
            }
            ast::Value::Array(array) => {
                array.elements.iter().map(|entry| entry.start()..entry.end()).collect()
            }
            _ => Vec::new(),
        };
        Some(Node { span: value.start()..value.end(), entries })
    }

    pub fn count(&self, path: &[PathStep]) -> usize {
        self.node(path).map_or(0, |node| node.entries.len())
    }

    /// How the object or list at `path` is written, if it is empty.
    pub fn empty_text(&self, path: &[PathStep]) -> Option<String> {
        self.node(path).filter(|node| node.entries.is_empty()).map(|node| self.text[node.span].to_owned())
    }

    pub fn set_text(&mut self, path: &[PathStep], text: &str) {
        if let Some(node) = self.node(path) {
            self.text.replace_range(node.span, text);
        }
    }

    /// An equal value keeps the spelling that it has.
    pub fn set(&mut self, path: &[PathStep], value: &Value) {
        if self.value().pointer(&PathStep::join(path)) != Some(value) {
            self.set_text(path, &value.to_string());
        }
    }

    /// Adds an entry at the end of the object or list at `path`, laid out like its neighbours.
    pub fn append(&mut self, path: &[PathStep], key: Option<&str>, value: &Value) {
        let Some(node) = self.node(path) else { return };
        let (newline, unit) = (if self.text.contains("\r\n") { "\r\n" } else { "\n" }, self.indent_unit());
        let entry = |lead: &str| {
            let own_line = lead.rfind('\n').map(|at| &lead[at + 1..]);
            let value = own_line.map_or(value.to_string(), |indent| {
                pretty(value, &unit).replace('\n', &format!("{newline}{indent}"))
            });
            let key = key.map_or(String::new(), |key| {
                format!("{}:{}", Value::from(key), if lead.is_empty() { "" } else { " " })
            });
            format!("{lead}{key}{value}")
        };
        match node.entries.last() {
            Some(last) => {
                let before = &self.text[..last.start];
                let addition = format!(",{}", entry(&before[before.trim_end_matches(SPACE).len()..]));
                self.text.insert_str(last.end, &addition);
            }
            None => {
                let line = self.text[..node.span.start].rsplit('\n').next().unwrap_or_default();
                let outer = format!("{newline}{}", indent_of(line));
                let is_one_line = !path.is_empty() && !self.text.trim().contains('\n');
                let inside = if is_one_line { entry("") } else { entry(&format!("{outer}{unit}")) + &outer };
                let comments = self.text[node.span.start + 1..node.span.end - 1].trim_end_matches(SPACE);
                self.text.replace_range(node.span.start + 1 + comments.len()..node.span.end - 1, &inside);
            }
        }
    }

    /// Removes an entry that has neighbours, with the comma and space that set it off. Comments beside it stay.
    pub fn remove(&mut self, path: &[PathStep]) {
        let (Some(target), [holder @ .., _]) = (self.node(path), path) else { return };
        let entries = self.node(holder).map(|node| node.entries).unwrap_or_default();
        let Some(n) = entries.iter().position(|entry| entry.end == target.span.end) else { return };
        let entry = entries[n].clone();
        let gap = match (n, &entries[..]) {
            (0, [_, second, ..]) => entry.end..second.start,
            (1.., _) => entries[n - 1].end..entry.start,
            _ => return,
        };
        let between = &self.text[gap.clone()];
        let mut kept = String::new();
        if let Some(comma) = blank_comments(between).find(',').filter(|_| between.trim() != ",") {
            kept = [&between[..comma], &between[comma + 1..]].concat();
        }
        self.text.replace_range(gap.start.min(entry.start)..gap.end.max(entry.end), &kept);
    }

    fn indent_unit(&self) -> String {
        let mut indents = self.text.lines().filter(|line| !line.trim().is_empty()).map(indent_of);
        indents.find(|indent| !indent.is_empty()).unwrap_or("  ").to_owned()
    }
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches(SPACE).len()]
}

/// `text` with spaces in place of its comments. Everything else keeps its offset and its line.
fn blank_comments(text: &str) -> String {
    let (mut scanner, mut plain) =
        (Scanner::new(text, &Default::default()), String::with_capacity(text.len()));
    while let Ok(Some(token)) = scanner.scan() {
        if matches!(token, Token::CommentLine(_) | Token::CommentBlock(_)) {
            plain += &text[plain.len()..scanner.token_start()];
            let comment = &text[scanner.token_start()..scanner.token_end()];
            plain.extend(comment.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        }
    }
    let rest = &text[plain.len()..];
    plain + rest
}

/// The line and column at which the first comment begins.
fn first_comment(text: &str) -> Option<(usize, usize)> {
    let at = blank_comments(text).bytes().zip(text.bytes()).position(|(plain, written)| plain != written)?;
    Some((text[..at].matches('\n').count() + 1, text[..at].rsplit('\n').next()?.chars().count() + 1))
}

fn pretty(value: &Value, unit: &str) -> String {
    let mut bytes = Vec::new();
    // Writing a `Value` to memory cannot fail.
    let _ = value.serialize(&mut Serializer::with_formatter(
        &mut bytes,
        PrettyFormatter::with_indent(unit.as_bytes()),
    ));
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use jsonc_parser::cst::CstRootNode;
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    /// An object with something between any two tokens. It has few keys to choose from, so they often repeat.
    fn object(gap: &'static str) -> impl Strategy<Value = String> {
        let list = move |value: BoxedStrategy<String>| {
            let item = (gap, value, gap).prop_map(|(before, value, after)| [before, value, after].concat());
            (vec(item, 0..3), gap).prop_map(|(items, end)| format!("[{}{end}]", items.join(",")))
        };
        let object = move |value: BoxedStrategy<String>| {
            let entry = (gap, r#""(a|\\u0061|秘)""#, gap, gap, value, gap)
                .prop_map(|(a, key, b, c, value, d)| format!("{a}{key}{b}:{c}{value}{d}"));
            (vec(entry, 0..4), gap).prop_map(|(entries, end)| format!("{{{}{end}}}", entries.join(",")))
        };
        let value = r#"1e2|null|"(\\u00e9|//|/\*|,| )""#
            .prop_recursive(2, 8, 3, move |inner| prop_oneof![list(inner.clone()), object(inner)]);
        ("\u{feff}?", gap, object(value.boxed()), gap)
            .prop_map(|(bom, a, root, b)| [bom, a, root, b].concat())
    }

    fn file() -> impl Strategy<Value = (String, Syntax)> {
        let commented = "( |\t|\r?\n|//[a,\"} \u{3000}]{0,2}\r?\n|/\\*[a,\"\n \u{a0}]{0,3}\\*/){0,2}";
        prop_oneof![
            (object(" ?"), Just(Syntax::Strict)),
            (object("[ \t\n]{0,3}"), Just(Syntax::Strict)),
            (object("(\r\n\t{0,2})?"), Just(Syntax::Strict)),
            (object(commented), Just(Syntax::Commented)),
        ]
    }

    /// The paths of all objects and lists.
    fn containers(value: &Value, path: &[PathStep]) -> Vec<Vec<PathStep>> {
        let children: Vec<_> = match value {
            Value::Object(object) => object.iter().map(|(key, child)| (PathStep::key(key), child)).collect(),
            Value::Array(list) => {
                list.iter().enumerate().map(|(n, child)| (PathStep::Index(n), child)).collect()
            }
            _ => return Vec::new(),
        };
        let below =
            children.into_iter().flat_map(|(step, child)| containers(child, &[path, &[step]].concat()));
        below.chain([path.to_vec()]).collect()
    }

    proptest! {
        #[test]
        fn removing_what_was_appended_gives_back_the_bytes((text, syntax) in file()) {
            let read = |text: &str| Document::parse(text, "f".as_ref(), syntax).unwrap();
            let (before, item) = (read(&text).value(), serde_json::json!({"x": [1]}));
            for path in containers(&before, &[]) {
                let mut expected = before.clone();
                let (key, step) = match expected.pointer_mut(&PathStep::join(&path)).unwrap() {
                    Value::Array(list) => {
                        list.push(item.clone());
                        (None, PathStep::Index(list.len() - 1))
                    }
                    object => {
                        object["new"] = item.clone();
                        (Some("new"), PathStep::key("new"))
                    }
                };
                let mut document = read(&text);
                let empty = document.empty_text(&path);
                document.append(&path, key, &item);
                let mut document = read(&document.into_text());
                assert_eq!(document.value(), expected);
                match empty {
                    Some(original) => document.set_text(&path, &original),
                    None => document.remove(&[path, vec![step]].concat()),
                }
                assert_eq!(document.into_text(), text);
            }
        }
    }

    /// If this fails, the crate may have become fit to replace `append` and `remove`.
    #[test]
    fn the_cst_of_jsonc_parser_does_not_give_back_the_bytes() {
        let parse = |text: &str| CstRootNode::parse(text, &Default::default()).unwrap();
        for (text, given_back) in [
            (r#"{"a":1}"#, "{\n  \"a\":1\n}"),
            ("{\n  \"a\": 1\n\n}", "{\n  \"a\": 1\n}"),
            ("{\n  \"a\": 1 \n}", "{\n  \"a\": 1\n}"),
        ] {
            let root = parse(text);
            root.object_value().unwrap().append("new", true.into());
            let root = parse(&root.to_string());
            root.object_value().unwrap().get("new").unwrap().remove();
            assert_eq!(root.to_string(), given_back);

            let mut document = Document::parse(text, "f".as_ref(), Syntax::Strict).unwrap();
            document.append(&[], Some("new"), &true.into());
            document.remove(&[PathStep::key("new")]);
            assert_eq!(document.into_text(), text);
        }
    }

    #[test]
    fn a_wide_space_in_a_comment_is_not_taken_for_layout() {
        for (text, path) in [
            ("{\"a\":{}}/*\n\u{a0}*/", vec![PathStep::key("a")]),
            ("{/*\n\u{a0}*/\"a\":{}}", vec![PathStep::key("a")]),
            ("{//\u{3000}\n\"a\":1}", vec![]),
        ] {
            let mut document = Document::parse(text, "f".as_ref(), Syntax::Commented).unwrap();
            document.append(&path, Some("new"), &serde_json::json!([1]));
            assert_eq!(
                document.value().pointer(&(PathStep::join(&path) + "/new/0")),
                Some(&1.into()),
                "{text:?}"
            );
        }
    }
}
