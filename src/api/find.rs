//! Searching panes and agents, and reading one agent's screen.

use anyhow::{Context as _, Result};

use super::context::{Context, refuse, require_tmux};
use crate::model::question::{Find, Screen};
use crate::model::report::{Hit, HitEntry, PathText, ScreenEntry, SearchResults};
use crate::observe::agent::Agent;
use crate::observe::search::{self, SearchedScreens, Selector};
use crate::observe::snapshot::Query;
use crate::observe::{preview, target};
use crate::sys::refusal::{Code, Refusal};
use crate::sys::text;
use crate::sys::tmux::ansi;

/// Returns a selector as it is, or says what is wrong with it.
pub fn check_selector(selector: &str) -> Result<String, String> {
    selector.parse::<Selector>().map(|_| selector.to_owned())
}

pub fn search(cx: &Context, find: &Find) -> Result<SearchResults> {
    let selector: Selector = find.selector.parse().map_err(|why| Refusal::new(Code::BadArguments, why))?;
    require_tmux()?;
    let snapshot = cx.snapshot(Query::default());
    let found = selector.search(
        &snapshot,
        if find.reads_all_panes { SearchedScreens::All } else { SearchedScreens::AgentsOnly },
    );
    Ok(SearchResults {
        selector: find.selector.clone(),
        count: found.count,
        hits: found.hits.iter().map(hit).collect(),
        unreachable: snapshot.unreachable(),
    })
}

fn hit(hit: &search::SearchHit) -> Hit {
    let (agent, pane, cwd) = (hit.agent, hit.pane, PathText::of(&hit.cwd()));
    let entry = HitEntry {
        pane: pane.map(|pane| pane.at.id),
        socket: pane.map(|pane| pane.at.socket.to_string_lossy().into_owned()),
        place: pane.map(|pane| pane.place.clone()),
        width: pane.map(|pane| pane.width),
        height: pane.map(|pane| pane.height),
        title: pane.map(|pane| text::line(&pane.title, 300)),
        cwd: cwd.full,
        id: agent.map(|agent| agent.id.clone()),
        name: agent.map(|agent| agent.profile.name.clone()),
        team: agent.and_then(|agent| agent.team_name()).map(str::to_owned),
        client: agent.map(|agent| agent.client.name().into()),
        state: agent.map(|agent| agent.state),
        host: None,
    };
    Hit {
        entry,
        pane_label: pane.map(|pane| pane.label()),
        full_name: agent.map(Agent::full_name),
        short_cwd: cwd.short,
    }
}

pub fn screen(cx: &Context, question: &Screen) -> Result<ScreenEntry> {
    require_tmux()?;
    let snapshot = cx.look();
    let agent = target::find_one(&snapshot, &question.target).map_err(refuse(Code::NotFound))?;
    let not_in_front =
        || Refusal::new(Code::Refused, format!("{} is not at the front of a pane", agent.label()));
    let pane = preview::pane(agent).ok_or_else(not_in_front)?;
    let rows = ansi::parse(&preview::capture(agent).context("tmux did not give the screen")?);
    let skipped = rows.len().saturating_sub(question.lines);
    let line = |row: &ansi::Row| text::fit(&row.text(), question.columns).trim_end().to_owned();
    Ok(ScreenEntry {
        id: agent.id.clone(),
        pane: Some(pane.at.id),
        state: agent.state,
        truncated: skipped > 0,
        screen: rows[skipped..].iter().map(line).collect::<Vec<_>>().join("\n"),
    })
}
