//! `supervise web`: the routes. `guard` stands before every one of them.

mod actions;
mod feed;
mod guard;
mod wall;

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::json;

use crate::api::Host;
use crate::model::action::Actor;
use crate::sys::text;
use feed::Feed;
use wall::Wall;

const FILES: [(&str, &str, &str); 6] = [
    ("", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("style.css", "text/css", include_str!("page/style.css")),
    ("app.js", "text/javascript", include_str!("page/app.js")),
    ("screen.js", "text/javascript", include_str!("page/screen.js")),
    ("sound.js", "text/javascript", include_str!("page/sound.js")),
    ("icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
];

pub struct Site {
    token: String,
    host: &'static dyn Host,
    /// Who started it. Whoever holds the token acts in their name.
    actor: Actor,
    feed: Feed,
}

impl Site {
    pub fn new(host: &'static dyn Host, actor: Actor) -> Self {
        Self { token: text::random(16), host, actor, feed: Feed::start(host, actor == Actor::Person) }
    }

    /// The token is the first part of every path, so the page's relative links carry it. A cookie would go to every port.
    pub fn root(&self) -> String {
        format!("/{}/", self.token)
    }
}

pub fn serve(listener: std::net::TcpListener, site: Site) -> Result<()> {
    let (root, site) = (site.root(), Arc::new(site));
    let mut routes =
        Router::new().route(&format!("{root}events"), get(events)).route(&format!("{root}act"), post(act));
    for (name, kind, text) in FILES {
        routes = routes.route(
            &format!("{root}{name}"),
            get(move || async move { ([(header::CONTENT_TYPE, kind)], text) }),
        );
    }
    let routes =
        routes.layer(axum::middleware::from_fn_with_state(site.clone(), guard::admit)).with_state(site);
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await })?)
}

/// Each page is sent the difference from what it was last sent, so a slow one skips ahead and misses nothing.
async fn events(State(site): State<Arc<Site>>) -> impl IntoResponse {
    let start = (site.feed.subscribe(), None::<Arc<Wall>>);
    let changes = futures_util::stream::unfold(start, |(mut walls, mut sent)| async move {
        loop {
            walls.changed().await.ok()?;
            let wall = walls.borrow_and_update().clone();
            if let Some(change) = wall.since(sent.replace(wall.clone()).as_deref()) {
                return Some((Ok::<_, Infallible>(Event::default().data(change.to_string())), (walls, sent)));
            }
        }
    });
    // An empty change every fifteen seconds lets the page tell a dead tunnel from a quiet wall.
    Sse::new(changes).keep_alive(KeepAlive::new().event(Event::default().data("{}")))
}

async fn act(State(site): State<Arc<Site>>, Json(action): Json<actions::Action>) -> Response {
    let done =
        tokio::task::spawn_blocking(move || action.run(&site).inspect(|_| site.feed.refresh_now())).await;
    match done.map_err(anyhow::Error::from).flatten() {
        Ok(message) => Json(json!({"message": message})).into_response(),
        Err(error) => (StatusCode::CONFLICT, Json(json!({"error": format!("{error:#}")}))).into_response(),
    }
}
