//! The questions that an agent asks, and a person's answers to them.

use serde::{Deserialize, Serialize};

use crate::sys::refusal::{Refusal, refusal};
use crate::sys::text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AskedQuestion {
    pub text: String,
    pub options: Vec<QuestionOption>,
    #[serde(default)]
    pub takes_several: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QuestionOption {
    pub label: String,
    #[serde(default)]
    pub description: String,
}

/// An answer to one question, as a person gives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    /// Numbers or labels, joined by commas.
    Options(String),
    Text(String),
}

/// The same, once it has been checked against its question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Picked {
    /// Counted from zero, and in order.
    Options(Vec<usize>),
    Text(String),
}

impl AskedQuestion {
    /// The question, and a line for each option.
    pub fn shown(&self) -> String {
        let several = if self.takes_several { " (several may be joined by commas)" } else { "" };
        let line = |(n, QuestionOption { label, description }): (usize, &QuestionOption)| match description {
            more if more.is_empty() || more == label => format!("\n  {}. {label}", n + 1),
            more => format!("\n  {}. {label}: {more}", n + 1),
        };
        format!("{}{several}{}", self.text, self.options.iter().enumerate().map(line).collect::<String>())
    }

    pub fn pick(&self, choice: &Choice) -> Result<Picked, String> {
        let words = match choice {
            Choice::Text(text) if text.trim().is_empty() => return Err("the answer is empty".into()),
            Choice::Text(text) => return Ok(Picked::Text(text.clone())),
            Choice::Options(words) => words,
        };
        // A label may itself hold a comma.
        let mut picked = match self.option(words) {
            Ok(n) => vec![n],
            Err(_) if words.contains(',') => {
                words.split(',').map(|word| self.option(word)).collect::<Result<_, _>>()?
            }
            Err(why) => return Err(why),
        };
        picked.sort_unstable();
        picked.dedup();
        if picked.len() > 1 && !self.takes_several {
            return Err(format!("{:?} takes only one option", self.text));
        }
        Ok(Picked::Options(picked))
    }

    /// Takes a line that was typed for options if it names any, and else for words of one's own.
    pub fn read(&self, line: &str) -> Result<Choice, String> {
        let options = Choice::Options(line.into());
        match self.pick(&options) {
            Ok(_) => Ok(options),
            // A mistyped number is no answer of one's own.
            Err(why) if line.chars().all(|c| c.is_ascii_digit() || ", .".contains(c)) => Err(why),
            Err(_) => Ok(Choice::Text(line.into())),
        }
    }

    fn option(&self, word: &str) -> Result<usize, String> {
        let word = word.trim();
        let position =
            |fits: &dyn Fn(&str) -> bool| self.options.iter().position(|option| fits(&option.label));
        let by_label = position(&|label| label == word)
            .or_else(|| position(&|label| label.to_lowercase() == word.to_lowercase()));
        let number = word.trim_end_matches('.').parse::<usize>().ok();
        match (by_label, number.and_then(|n| n.checked_sub(1)).filter(|&n| n < self.options.len())) {
            (Some(labelled), Some(numbered)) if labelled != numbered => Err(format!(
                "{word} is both a label and the number of another option; say `{}.` for the one or `{word}.` for the other",
                labelled + 1
            )),
            (by_label, by_number) => by_label
                .or(by_number)
                .ok_or_else(|| format!("{:?} is no option of {:?}", text::line(word, 100), self.text)),
        }
    }

    pub fn describe(&self, picked: &Picked) -> String {
        match picked {
            Picked::Text(text) => text::line(text, 200),
            Picked::Options(all) => {
                all.iter().filter_map(|&n| Some(&*self.options.get(n)?.label)).collect::<Vec<_>>().join(", ")
            }
        }
    }
}

pub fn shown(questions: &[AskedQuestion]) -> String {
    questions.iter().map(AskedQuestion::shown).collect::<Vec<_>>().join("\n")
}

/// Checks one answer for each question. Any error lists the questions.
pub fn pick(questions: &[AskedQuestion], choices: &[Choice]) -> Result<Vec<Picked>, Refusal> {
    let picked = match choices.len() == questions.len() {
        true => questions.iter().zip(choices).map(|(question, choice)| question.pick(choice)).collect(),
        false => {
            Err(format!("it takes {}, and got {}", text::count(questions.len(), "answer"), choices.len()))
        }
    };
    picked.map_err(|why| {
        refusal!("{why}:\n{}", shown(questions))
            .shell_hint("for each question give a number, a label, or --text WORDS")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_picked_by_its_number_or_its_label_and_never_by_a_guess() {
        let options = ["2", "4", "Yes, please"]
            .map(|label| QuestionOption { label: label.into(), description: String::new() });
        let question =
            AskedQuestion { text: "How many?".into(), options: options.into(), takes_several: true };
        let pick = |words: &str| question.pick(&Choice::Options(words.into()));
        assert_eq!(pick("yes, please"), Ok(Picked::Options(vec![2])));
        assert_eq!(pick("3, 4,1,1"), Ok(Picked::Options(vec![0, 1, 2])));
        assert_eq!(pick("2."), Ok(Picked::Options(vec![1])));
        assert!(["2", "0", "5", "", "Yes"].into_iter().all(|words| pick(words).is_err()));
        assert!(question.read("5").is_err() && question.read("five") == Ok(Choice::Text("five".into())));
        assert!(question.pick(&Choice::Text(" ".into())).is_err());
        assert!(
            AskedQuestion { takes_several: false, ..question }.pick(&Choice::Options("1,3".into())).is_err()
        );
    }
}
