//! Takes a client's command line apart, so that its flags can be given again without its prompt.

use anyhow::{Result, bail, ensure};

use crate::sys::text;

/// A client's flags by what they take. Each field is a list of names with spaces between them.
pub struct Grammar<'a> {
    pub nothing: &'a str,
    pub one: &'a str,
    /// A value, unless the next word is a flag.
    pub optional: &'a str,
    /// Every word up to the next flag.
    pub many: &'a str,
}

/// It has no `Debug`, because a value may be a key.
pub struct Flag {
    pub name: String,
    pub values: Vec<String>,
    /// It was written as `--name=value`, after which no further value is taken.
    is_joined: bool,
}

#[derive(Default)]
pub struct CommandLine {
    pub flags: Vec<Flag>,
    /// The words that belong to no flag: a subcommand, or a prompt.
    pub operands: Vec<String>,
}

impl Flag {
    /// `names` has spaces between them.
    pub fn is(&self, names: &str) -> bool {
        is_among(&self.name, names)
    }

    fn words(&self) -> Vec<String> {
        match &self.values[..] {
            [value] if self.is_joined => vec![format!("{}={value}", self.name)],
            values => [&self.name].into_iter().chain(values).cloned().collect(),
        }
    }
}

fn is_among(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}

fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

impl Grammar<'_> {
    fn takes_value(&self, name: &str) -> bool {
        [self.one, self.optional, self.many].iter().any(|names| is_among(name, names))
    }

    /// It fails where a word may be either a flag's value or the prompt, since a guess could drop a limit.
    pub fn parse(&self, arguments: &[String]) -> Result<CommandLine> {
        let (mut line, mut words) = (CommandLine::default(), arguments.iter().cloned().peekable());
        while let Some(word) = words.next() {
            if word == "--" {
                line.operands.extend(words.by_ref());
            } else if !is_flag(&word) {
                line.operands.push(word);
            } else {
                line.flags.extend(self.split(&word));
                let Some(Flag { name, values, .. }) =
                    line.flags.last_mut().filter(|flag| flag.values.is_empty())
                else {
                    continue;
                };
                let shown = text::line(name, 40);
                if is_among(name, self.one) || is_among(name, self.many) {
                    values.extend(words.next());
                    ensure!(!values.is_empty(), "the value of its flag {shown} could not be read");
                }
                if is_among(name, self.many) {
                    values.extend(std::iter::from_fn(|| words.next_if(|word| !is_flag(word))));
                } else if is_among(name, self.optional) {
                    values.extend(words.next_if(|word| !is_flag(word)));
                } else if !is_among(name, self.one)
                    && !is_among(name, self.nothing)
                    && words.peek().is_some_and(|word| !is_flag(word))
                {
                    bail!("its flag {shown} is unknown, so the word after it may be its value or a prompt");
                }
            }
        }
        Ok(line)
    }

    /// Settles whether the word after an unknown flag is its value, for a client that is newer than our lists.
    ///
    /// A word that was the prompt is left out. Any other is joined on by `=`, so that it can never become a prompt:
    /// use this only for a client that refuses to start if the flag then takes no value.
    pub fn settle_unknown(&self, arguments: &[String], was_prompt: impl Fn(&str) -> bool) -> Vec<String> {
        let (mut settled, mut rest) = (Vec::<String>::new(), arguments);
        while let [word, after @ ..] = rest {
            let is_value =
                settled.last().is_some_and(|last| is_among(last, self.one) || is_among(last, self.many));
            let is_known = self.takes_value(word) || is_among(word, self.nothing);
            if word == "--" && !is_value {
                return [&settled, rest].concat();
            }
            let is_unknown = word.starts_with("--") && !word.contains('=') && !is_known && !is_value;
            let count = after.iter().take_while(|word| is_unknown && !is_flag(word)).count();
            let mut values = after[..count].to_vec();
            values.pop_if(|last| was_prompt(last));
            match &values[..] {
                [value] => settled.push(format!("{word}={value}")),
                _ => settled.extend([word.clone()].into_iter().chain(values)),
            }
            rest = &after[count..];
        }
        settled
    }

    /// The flags in one word: `--name`, `--name=value`, or short ones run together, as in `-cwjob`.
    fn split(&self, word: &str) -> Vec<Flag> {
        let flag = |name: &str, value: Option<&str>| Flag {
            name: name.into(),
            values: value.into_iter().map(String::from).collect(),
            is_joined: value.is_some() && name.starts_with("--"),
        };
        if word.starts_with("--") {
            return vec![
                word.split_once('=').map_or(flag(word, None), |(name, value)| flag(name, Some(value))),
            ];
        }
        let mut flags = Vec::new();
        for (at, letter) in word.char_indices().skip(1) {
            let (name, rest) = (format!("-{letter}"), &word[at + letter.len_utf8()..]);
            if self.takes_value(&name) && !rest.is_empty() {
                flags.push(flag(&name, Some(rest.strip_prefix('=').unwrap_or(rest))));
                break;
            }
            flags.push(flag(&name, None));
        }
        flags
    }
}

impl CommandLine {
    pub fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|flag| flag.is(names))
    }

    /// Each value of the flags with these names.
    pub fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a str> {
        self.flags.iter().filter(|flag| flag.is(names)).flat_map(|flag| &flag.values).map(String::as_str)
    }

    pub fn remove(&mut self, names: &str) {
        self.flags.retain(|flag| !flag.is(names));
    }

    /// For a client built on yargs, which also takes `--someFlag`, `--f` and `--flag false`. Our lists would miss those.
    pub fn check_plain_spelling(&self) -> Result<()> {
        for Flag { name, .. } in &self.flags {
            let is_odd = |long: &str| long.len() == 1 || long.contains(char::is_uppercase);
            ensure!(
                !name.strip_prefix("--").is_some_and(is_odd),
                "its flag {} is not spelled as its client's help spells it",
                text::line(name, 40)
            );
        }
        ensure!(
            !self.operands.iter().any(|word| word == "false"),
            "the word `false` on its command line may switch a flag off"
        );
        Ok(())
    }

    /// The flags alone, as they were given.
    pub fn words(&self) -> Result<Vec<String>> {
        for Flag { name, values, .. } in &self.flags {
            let is_whole = values.iter().all(|value| !value.contains(char::REPLACEMENT_CHARACTER));
            ensure!(
                is_whole,
                "the value of its flag {} is not UTF-8, and was not kept",
                text::line(name, 40)
            );
        }
        Ok(self.flags.iter().flat_map(Flag::words).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRAMMAR: Grammar =
        Grammar { nothing: "-c --fast", one: "--model -m", optional: "-w", many: "--deny" };

    fn flags(line: &[&str]) -> Result<String> {
        let arguments: Vec<String> = line.iter().map(|&word| word.into()).collect();
        Ok(GRAMMAR.parse(&arguments)?.words()?.join("|"))
    }

    #[test]
    fn flags_keep_their_values_and_lose_the_prompt() {
        for (line, kept) in [
            (&["fix it", "--model", "-x", "--fast"][..], "--model|-x|--fast"),
            (&["--deny", "A", "", "-c", "fix it"], "--deny|A||-c"),
            (&["--deny=A", "fix it"], "--deny=A"),
            (&["-cwjob", "-mbig", "--", "--fast"], "-c|-w|job|-m|big"),
            (&["--new=1", "--newer", "--fast"], "--new=1|--newer|--fast"),
        ] {
            assert_eq!(flags(line).unwrap(), kept);
        }
    }

    #[test]
    fn a_doubt_names_the_flag_and_never_its_value() {
        for line in [&["--new", "SECRET"][..], &["--model"], &["--model", "SECRET\u{fffd}"]] {
            let error = flags(line).unwrap_err().to_string();
            assert!(error.contains(line[0]) && !error.contains("SECRET"), "{error}");
        }
    }

    #[test]
    fn the_word_after_an_unknown_flag_is_its_value_unless_it_was_the_prompt() {
        for (line, settled) in [
            ("--new x --fast", "--new=x --fast"),
            ("--new prompt", "--new"),
            ("--new x prompt", "--new=x"),
            ("--new x y", "--new x y"),
            ("--model --new x -- --new x", "--model --new x -- --new x"),
        ] {
            let words = GRAMMAR.settle_unknown(&shlex::split(line).unwrap(), |word| word == "prompt");
            assert_eq!(words.join(" "), settled);
        }
    }

    proptest::proptest! {
        #[test]
        fn what_is_given_again_is_read_again_as_the_same_flags_and_no_prompt(
            line in proptest::collection::vec("-c|--fast|--model|-w|--deny|--deny=a|-mx|a|b|--|", 0..8),
        ) {
            if let Ok(words) = GRAMMAR.parse(&line).and_then(|line| line.words()) {
                let again = GRAMMAR.parse(&words).unwrap();
                assert!(again.operands.is_empty() && again.words().unwrap() == words);
            }
        }
    }
}
