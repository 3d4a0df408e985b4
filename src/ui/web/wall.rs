//! What a page shows, and the difference between two such walls of tiles.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::screen::PageScreen;
use crate::model::id::AgentId;
use crate::model::report::Frame;
use crate::sys::clock;

#[derive(Default)]
pub struct Wall {
    pub tiles: BTreeMap<AgentId, Tile>,
    /// What belongs to no tile.
    pub general: Value,
}

pub struct Tile {
    facts: Value,
    screen: PageScreen,
}

impl Wall {
    /// What a page that has `old` lacks; `None` if nothing.
    pub fn since(&self, old: Option<&Self>) -> Option<Value> {
        let mut change = Map::new();
        let tiles = self
            .tiles
            .iter()
            .filter_map(|(id, tile)| Some((id.clone(), tile.since(old.and_then(|old| old.tiles.get(id)))?)));
        let gone = old.iter().flat_map(|old| old.tiles.keys()).filter(|id| !self.tiles.contains_key(*id));
        let tiles: BTreeMap<_, _> = tiles.chain(gone.map(|id| (id.clone(), Value::Null))).collect();
        // The browser's clock may be another machine's.
        change.extend(old.is_none().then(|| ("now".into(), json!(clock::now()))));
        change.extend((!tiles.is_empty()).then(|| ("tiles".into(), serde_json::json!(tiles))));
        change.extend(
            old.is_none_or(|old| old.general != self.general)
                .then(|| ("general".into(), self.general.clone())),
        );
        (!change.is_empty()).then(|| change.into())
    }
}

impl Tile {
    /// An agent that has left its pane to the user has no `screen`, and keeps the last one that was its own.
    pub fn new(facts: Value, screen: Option<String>, old: Option<&Self>) -> Self {
        let old = old.map(|old| old.screen.clone()).unwrap_or_default();
        Self { facts, screen: screen.map(|screen| old.next(Frame { screen, cursor: None })).unwrap_or(old) }
    }

    fn since(&self, old: Option<&Self>) -> Option<Value> {
        let mut change = Map::new();
        change.extend(
            old.is_none_or(|old| old.facts != self.facts).then(|| ("facts".into(), self.facts.clone())),
        );
        change.extend(self.screen.since(old.map(|old| &old.screen)));
        (!change.is_empty()).then(|| change.into())
    }
}
