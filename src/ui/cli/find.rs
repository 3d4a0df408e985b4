use anyhow::Result;

use super::Exit;
use super::out::{self, say};
use crate::engine::sync;
use crate::observe::search::{Hit, Screens, Selector};
use crate::observe::snapshot::Query;
use crate::sys::{store, text};

#[derive(clap::Args)]
pub struct Args {
    /// KIND:VALUE terms joined by ';', of the kinds name, team, state, client, title, cwd and text; and max_results=N
    selector: Selector,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    crate::sys::tmux::require()?;
    let snapshot = sync::refresh(Query::default());
    let found = args.selector.search(&snapshot, Screens::All);
    let row = |hit: &Hit| {
        [
            hit.pane.map_or("no pane".into(), |pane| pane.label()),
            hit.pane.map_or(String::new(), |pane| format!("{}x{}", pane.width, pane.height)),
            hit.agent.map_or("-".into(), |agent| agent.full_name()),
            hit.agent.map_or("-", |agent| agent.state.name()).into(),
            store::shown(&hit.cwd()),
            hit.pane.map_or(String::new(), |pane| text::line(&pane.title, 60)),
        ]
    };
    match found.count - found.hits.len() {
        _ if args.json => out::json(args.selector.report(&found)),
        _ if found.count == 0 => say!("Nothing matches."),
        more => {
            out::table(found.hits.iter().map(row).collect(), "");
            (more > 0).then(|| say!("and {more} more; max_results=N shows up to 200"));
        }
    }
    snapshot.unreachable().iter().for_each(|why| out::warn(why));
    Ok(Exit::Done)
}
