//! A regular expression in a client's file.

use std::sync::OnceLock;

use regex_lite::{Regex, RegexBuilder};
use serde::Deserialize;
use toml::Spanned;

/// Where in the file, and what is wrong there.
pub(super) type Flaw = (usize, String);

/// It is compiled at its first use, since most commands use none.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Pattern {
    pub text: Spanned<String>,
    #[serde(skip)]
    compiled: OnceLock<Result<Regex, regex_lite::Error>>,
}

impl Pattern {
    pub fn regex(&self) -> Result<&Regex, &regex_lite::Error> {
        self.compiled.get_or_init(|| RegexBuilder::new(self.text.get_ref()).multi_line(true).build()).as_ref()
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex().is_ok_and(|regex| regex.is_match(text))
    }
}
