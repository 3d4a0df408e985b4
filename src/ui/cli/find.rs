use anyhow::Result;

use super::common::Exit;
use super::out::{self, say};
use crate::api::{self, Host};
use crate::model::question::Find;
use crate::model::report::Hit;
use crate::sys::text;

#[derive(clap::Args)]
pub struct Args {
    /// KIND:VALUE terms joined by ';', of the kinds name, team, state, client, title, cwd and text; and max_results=N
    #[arg(value_parser = api::check_selector)]
    selector: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(host: &dyn Host, args: &Args) -> Result<Exit> {
    let found = host.request(Find { selector: args.selector.clone(), reads_all_panes: true })?;
    if args.json {
        out::json(found.entry());
    } else if found.count == 0 {
        say!("Nothing matches.");
    } else {
        out::table(found.hits.iter().map(row).collect(), "");
        if found.count > found.hits.len() {
            say!("and {} more; max_results=N shows up to 200", found.count - found.hits.len());
        }
    }
    found.unreachable.iter().for_each(|why| out::warn(why));
    Ok(Exit::Done)
}

fn row(Hit { entry, pane_label, full_name, short_cwd }: &Hit) -> [String; 6] {
    [
        pane_label.as_deref().unwrap_or("no pane").into(),
        entry.width.zip(entry.height).map_or(String::new(), |(width, height)| format!("{width}x{height}")),
        full_name.as_deref().unwrap_or("-").into(),
        entry.state.map_or("-", |state| state.name()).into(),
        short_cwd.clone(),
        text::line(entry.title.as_deref().unwrap_or_default(), 60),
    ]
}
