//! What a page shows, and the difference between two such walls of tiles.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::sys::clock;
use crate::sys::tmux::ansi;

#[derive(Default)]
pub struct Wall {
    pub tiles: BTreeMap<String, Tile>,
    /// What belongs to no tile.
    pub general: Value,
}

pub struct Tile {
    facts: Value,
    capture: String,
    rows: Arc<Vec<Value>>,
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
        let tiles: Map<_, _> = tiles.chain(gone.map(|id| (id.clone(), Value::Null))).collect();
        // The browser's clock may be another machine's.
        change.extend(old.is_none().then(|| ("now".into(), json!(clock::now()))));
        change.extend((!tiles.is_empty()).then(|| ("tiles".into(), tiles.into())));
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
        let capture = screen.or_else(|| old.map(|old| old.capture.clone())).unwrap_or_default();
        let rows = match old.filter(|old| old.capture == capture) {
            Some(unchanged) => Arc::clone(&unchanged.rows),
            None => Arc::new(ansi::parse(&capture).iter().map(encode).collect()),
        };
        Self { facts, capture, rows }
    }

    fn since(&self, old: Option<&Self>) -> Option<Value> {
        let mut change = Map::new();
        change.extend(
            old.is_none_or(|old| old.facts != self.facts).then(|| ("facts".into(), self.facts.clone())),
        );
        if old.is_none_or(|old| old.capture != self.capture) {
            let is_new = |(n, row): &(usize, &Value)| old.is_none_or(|old| old.rows.get(*n) != Some(row));
            let rows: Map<_, _> = self
                .rows
                .iter()
                .enumerate()
                .filter(is_new)
                .map(|(n, row)| (n.to_string(), row.clone()))
                .collect();
            change.extend([("length".into(), self.rows.len().into()), ("rows".into(), rows.into())]);
        }
        (!change.is_empty()).then(|| change.into())
    }
}

/// `[text, foreground, background, attributes]` for each run, or the text alone where it has no style.
fn encode(row: &ansi::Row) -> Value {
    let colour = |colour| match colour {
        Some(ansi::Colour::Indexed(index)) => json!(index),
        Some(ansi::Colour::Rgb(red, green, blue)) => json!(format!("#{red:02x}{green:02x}{blue:02x}")),
        None => Value::Null,
    };
    let run = |(style, text): &(ansi::Style, String)| {
        let attributes = [
            (style.bold, 'b'),
            (style.dim, 'd'),
            (style.italic, 'i'),
            (style.underline, 'u'),
            (style.inverse, 'r'),
        ];
        let attributes: String =
            attributes.into_iter().filter_map(|(is_on, letter)| is_on.then_some(letter)).collect();
        if *style == ansi::Style::default() {
            json!(text)
        } else {
            json!([text, colour(style.foreground), colour(style.background), attributes])
        }
    };
    row.0.iter().map(run).collect()
}
