use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::common::Exit;
use super::{approve, dialog};
use crate::api::{Host, Options};
use crate::model::action::{Answer, Target};
use crate::model::choice::Choice;
use crate::model::question::OpenRequest;
use crate::model::request::Decision;

#[derive(clap::Args)]
pub struct Args {
    /// The agent, or the id of its request
    target: String,
    #[command(flatten)]
    choices: Choices,
    /// Only check the answer
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Options and `--text` may be mixed, and their order says which question each is for.
struct Choices(Vec<Choice>);

impl clap::Args for Choices {
    fn augment_args(command: Command) -> Command {
        let options =
            "For each question a number or a label, or several joined by commas; with none, you are asked";
        let text = "Words of your own, in place of a CHOICE; for a plan or a permission, the reason for a no";
        command.arg(Arg::new("choice").value_name("CHOICE").action(ArgAction::Append).help(options)).arg(
            Arg::new("text")
                .long("text")
                .value_name("WORDS")
                .action(ArgAction::Append)
                .allow_hyphen_values(true)
                .help(text),
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Choices {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name, choice: fn(String) -> Choice| {
            let values = matches.get_many::<String>(name).into_iter().flatten().cloned().map(choice);
            matches.indices_of(name).into_iter().flatten().zip(values)
        };
        let mut all: Vec<(usize, Choice)> =
            given("choice", Choice::Options).chain(given("text", Choice::Text)).collect();
        all.sort_by_key(|(place, _)| *place);
        Ok(Self(all.into_iter().map(|(_, choice)| choice).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let request = host.request_with(
        OpenRequest { target: Target::Word(args.target.clone()) },
        Options::dry_run(args.dry_run),
    )?;
    let answer = match args.choices.0.clone() {
        choices if choices.is_empty() => dialog::ask(&request)?,
        choices => Answer { choices, ..Answer::new(request.id, Decision::Approve, String::new()) },
    };
    approve::give(host, answer, args.dry_run, args.json)
}
