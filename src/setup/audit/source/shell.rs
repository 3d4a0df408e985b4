//! Splits shell text into simple commands. It runs nothing, and accepts any input.

use std::iter::Peekable;
use std::str::Chars;

/// Stands in a word for a command substitution, whose result is not known.
pub const UNKNOWN: char = '\0';

/// The variables that hold a script's own folder. The first stands in a word for `$(dirname "$0")`.
pub const OWN_FOLDER: [&str; 4] = ["OWN_FOLDER", "0%/*", "BASH_SOURCE%/*", "BASH_SOURCE[0]%/*"];

const KEYWORDS: [&str; 11] = ["if", "then", "elif", "else", "do", "while", "until", "!", "{", "}", "time"];
const LAUNCHERS: [&str; 8] = ["exec", "env", "nohup", "nice", "timeout", "builtin", "setsid", "stdbuf"];
const MAX_DEPTH: usize = 16;

#[derive(Debug, Default)]
pub struct ShellCommand {
    /// Without quotes. Variables are left as they were written.
    pub words: Vec<String>,
    /// Its input is a pipe, a file or a here-document, and not the script's own.
    pub has_redirected_input: bool,
    /// Its output goes to a pipe or a substitution.
    pub is_captured: bool,
    pub writes_to: Vec<String>,
    pub document: String,
    /// The words with a variable outside quotes, which a space in its value would split.
    pub unquoted: Vec<String>,
    /// The words in which quotes keep a `~` or a variable from being filled in.
    pub overquoted: Vec<String>,
}

impl ShellCommand {
    /// The program and its arguments, past keywords, assignments and launchers.
    pub fn call(&self) -> &[String] {
        let mut is_launched = false;
        let is_preamble = |word: &&String| {
            let is_launcher = LAUNCHERS.contains(&word.strip_prefix("/usr/bin/").unwrap_or(word));
            is_launched |= is_launcher;
            is_launcher
                || KEYWORDS.contains(&word.as_str())
                || assignment(word).is_some()
                || is_launched && word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        &self.words[self.words.iter().take_while(is_preamble).count()..]
    }

    pub fn assignments(&self) -> impl Iterator<Item = (&str, &str)> {
        self.words.iter().filter_map(|word| assignment(word))
    }

    /// Whether it has this one-letter option, alone or among others.
    pub fn has_option(&self, letter: char) -> bool {
        self.call()
            .iter()
            .any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letter))
    }

    /// The program's name, without its folder.
    pub fn program(&self) -> &str {
        self.call().first().and_then(|word| word.rsplit('/').next()).unwrap_or_default()
    }
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    let is_name =
        |name: &str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    word.split_once('=').filter(|(name, _)| is_name(name))
}

/// The folder that these commands print, if they find it from the script's own in one of the usual ways.
fn printed_folder(commands: &[ShellCommand]) -> Option<String> {
    let mut calls = commands.iter().rev().filter(|command| !command.words.is_empty());
    let last = calls.next()?;
    let operand = |command: &ShellCommand| command.call().last().cloned();
    let is_own_file = |command: &ShellCommand| {
        command.words.iter().any(|word| word.contains("BASH_SOURCE") || word == "$0" || word == "${0}")
    };
    match last.program() {
        "dirname" if commands.iter().any(is_own_file) && !operand(last)?.contains(OWN_FOLDER[0]) => {
            Some(format!("${{{}}}", OWN_FOLDER[0]))
        }
        "pwd" => operand(calls.next().filter(|command| command.program() == "cd")?),
        _ => None,
    }
}

/// Every command in `text`, those in substitutions too.
pub fn commands(text: &str) -> Vec<ShellCommand> {
    let mut reader = ShellReader { rest: text.chars().peekable(), found: Vec::new(), documents: Vec::new() };
    reader.list(None, 0);
    // Every bracket and blank line has left an empty one.
    reader.found.retain(|command| {
        !(command.words.is_empty() && command.writes_to.is_empty() && command.document.is_empty())
    });
    reader.found
}

struct ShellReader<'a> {
    rest: Peekable<Chars<'a>>,
    found: Vec<ShellCommand>,
    /// The here-documents that begin on the next line: their command's place, and their last word.
    documents: Vec<(usize, String)>,
}

impl ShellReader<'_> {
    fn eat(&mut self, wanted: char) -> bool {
        self.rest.next_if_eq(&wanted).is_some()
    }

    fn line(&mut self) -> String {
        std::iter::from_fn(|| self.rest.next_if(|&c| c != '\n')).collect()
    }

    /// Reads commands up to `closer`, which is `None` at the top level.
    fn list(&mut self, closer: Option<char>, depth: usize) {
        let (mut command, mut open, mut ends) = (ShellCommand::default(), 0, Vec::new());
        loop {
            let next = self.rest.peek().copied();
            match next {
                Some(' ' | '\t' | '\r') => _ = self.rest.next(),
                Some('#') => _ = self.line(),
                Some('<' | '>') => self.redirect(&mut command, &mut ends, closer, depth),
                Some(c) if !"\n;&|()".contains(c) && next != closer => {
                    let (word, is_unquoted, is_overquoted) = self.word(closer, depth);
                    command.unquoted.extend(is_unquoted.then(|| word.clone()));
                    command.overquoted.extend(is_overquoted.then(|| word.clone()));
                    command.words.extend(Some(word).filter(|word| !word.is_empty()))
                }
                _ => {
                    self.rest.next();
                    let is_piped = next == Some('|') && !self.eat('|');
                    let has_redirected_input = is_piped
                        || command.words.is_empty() && command.has_redirected_input && next == Some('\n');
                    command.is_captured = is_piped || closer.is_some();
                    self.documents.extend(ends.drain(..).map(|end| (self.found.len(), end)));
                    self.found.push(std::mem::replace(
                        &mut command,
                        ShellCommand { has_redirected_input, ..ShellCommand::default() },
                    ));
                    match next {
                        Some('\n') => self.read_documents(),
                        Some('(') => open += 1,
                        Some(')') if open > 0 => open -= 1,
                        _ if next.is_none() || next == closer => return,
                        _ => {}
                    }
                }
            }
        }
    }

    fn redirect(
        &mut self,
        command: &mut ShellCommand,
        ends: &mut Vec<String>,
        closer: Option<char>,
        depth: usize,
    ) {
        let operator: String = std::iter::from_fn(|| self.rest.next_if(|c| "<>&-".contains(*c))).collect();
        let descriptor = command.words.pop_if(|word| matches!(word.as_str(), "0" | "1" | "2"));
        while self.eat(' ') {}
        let (target, ..) = self.word(closer, depth);
        match operator.as_str() {
            "<<" | "<<-" => (command.has_redirected_input, _) = (true, ends.push(target)),
            // `$(</dev/stdin)` is `$(cat)`.
            "<" if target == "/dev/stdin" => {
                command.words.extend(command.call().is_empty().then(|| "cat".into()))
            }
            "<&" if target == "0" => {}
            reads if reads.starts_with('<') => command.has_redirected_input = true,
            _ if descriptor.as_deref() == Some("2") => {}
            _ => command.writes_to.push(target),
        }
    }

    fn read_documents(&mut self) {
        for (owner, end) in std::mem::take(&mut self.documents) {
            while self.rest.peek().is_some() {
                let (line, _) = (self.line(), self.rest.next());
                if line.trim() == end {
                    break;
                }
                self.found[owner].document += &(line + "\n");
            }
        }
    }

    /// The word, whether it is unquoted and whether it is overquoted.
    fn word(&mut self, closer: Option<char>, depth: usize) -> (String, bool, bool) {
        let (begins_quoted, mut is_unquoted, mut is_overquoted) =
            (matches!(self.rest.peek(), Some('"' | '\'')), false, false);
        let (mut word, mut is_quoted, mut braces) = (String::new(), false, 0);
        let ends = |c: char| " \t\r\n;&|()<>".contains(c) || Some(c) == closer;
        while let Some(c) = self.rest.next_if(|&c| is_quoted || braces > 0 && c != '\n' || !ends(c)) {
            is_unquoted |= c == '$' && !is_quoted;
            match c {
                '"' => is_quoted = !is_quoted,
                '\'' if !is_quoted => {
                    let inside: String = self.rest.by_ref().take_while(|&c| c != '\'').collect();
                    // Clients fill in the braced form themselves.
                    is_overquoted |= inside.starts_with('$') && !inside.starts_with("${");
                    word += &inside;
                }
                '\\' => {
                    self.eat('\r');
                    word.extend(self.rest.next().filter(|&c| c != '\n'));
                }
                '$' if self.eat('{') => (braces, _) = (braces + 1, word.push_str("${")),
                '}' if braces > 0 => (braces, _) = (braces - 1, word.push(c)),
                '$' | '`' if depth < MAX_DEPTH && (c == '`' || self.eat('(')) => {
                    let before = self.found.len();
                    self.substitution(if c == '`' { c } else { ')' }, depth);
                    word += &printed_folder(&self.found[before..]).unwrap_or(UNKNOWN.into());
                }
                _ => word.push(c),
            }
        }
        is_overquoted |= begins_quoted && word.starts_with("~/");
        (word, is_unquoted, is_overquoted)
    }

    fn substitution(&mut self, closer: char, depth: usize) {
        if closer == ')' && self.eat('(') {
            // Arithmetic, in which `<<` is no here-document.
            let mut open = 2;
            while let Some(c) = self.rest.next_if(|&c| open > 0 && c != '\n') {
                open += i32::from(c == '(') - i32::from(c == ')');
            }
        } else {
            self.list(Some(closer), depth + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(text: &str) -> Vec<String> {
        commands(text)
            .iter()
            .map(|command| command.call().join("·"))
            .filter(|call| !call.is_empty())
            .collect()
    }

    #[test]
    fn quotes_comments_substitutions_and_documents_are_told_apart() {
        let text = "# it's a.sh\nX=1 env -i \"$(dirname \"$0\")/b c.sh\" ${#x} 2>&1 | tee # d\ncat <<E\ne.sh '\nE\nif `f`; then g; fi";
        assert_eq!(
            calls(text),
            ["dirname·$0", "${OWN_FOLDER}/b c.sh·${#x}", "tee", "cat", "f", "\0", "g", "fi"]
        );
    }

    proptest::proptest! {
        #[test]
        fn any_text_is_read_to_its_end(text in r#"([a-c \n'"`\\$(){}<>|&;#=-]|<<a\n){0,60}"#) {
            commands(&text);
        }

        #[test]
        fn a_quoted_word_comes_back_whole(word in "(?s).{1,20}") {
            let found = commands(&format!("run {}", crate::sys::text::quote(&word)));
            assert_eq!(found[0].words, ["run", word.as_str()]);
        }
    }
}
