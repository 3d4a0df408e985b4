//! `supervise web`: the routes. `guard` stands before every one of them.

mod actions;
mod facts;
mod feed;
mod guard;
mod screen;
mod site;
mod socket;
mod strangers;
mod ticket;
mod typist;
mod wall;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use axum::Router;
use axum::extract::{State, WebSocketUpgrade};
use axum::http::header;
use axum::response::Response;
use axum::routing::get;
use axum::serve::ListenerExt;

pub use site::Site;

macro_rules! files {
    ($($kind:literal: $($name:literal)+,)+) => {
        &[$($(($name, $kind, include_bytes!(concat!("page/", $name))),)+)+]
    };
}

const FILES: &[(&str, &str, &[u8])] = files! {
    "text/html; charset=utf-8": "index.html",
    "text/css": "style.css",
    "text/javascript": "app.js" "connection.js" "dialogs.js" "diff.js" "dom.js" "enlarged.js" "forms.js" "markdown.js"
        "queue.js" "request.js" "screen.js" "shortcuts.js" "sound.js" "steady.js" "tile.js" "typing.js" "wall.js",
    "application/manifest+json": "manifest.json",
    "image/svg+xml": "icon.svg",
    "image/png": "icon.png",
};
/// Far more than the longest message, so that one which is too long is told so.
const LARGEST_REQUEST: usize = 4 << 20;
const REVOCATION_CHECK: Duration = Duration::from_millis(250);

/// Serves until its token is revoked.
pub fn serve(listener: std::net::TcpListener, site: Site) -> Result<()> {
    let (root, site) = (site.root(), Arc::new(site));
    let mut routes = Router::new().route(&format!("{root}socket"), get(connect));
    for &(name, kind, bytes) in FILES {
        routes = routes.route(
            &format!("{root}{}", name.trim_end_matches("index.html")),
            get(move || async move { ([(header::CONTENT_TYPE, kind)], bytes) }),
        );
    }
    let routes = routes.layer(axum::middleware::from_fn_with_state(site.clone(), guard::admit));
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let door = site.clone();
        let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(move |stream| {
            // Without this, an echo can wait 40 ms for the acknowledgement of the message before it.
            let _ = stream.set_nodelay(true);
            let _ = door.strangers.add(stream);
        });
        let service =
            routes.with_state(site.clone()).into_make_service_with_connect_info::<std::net::SocketAddr>();
        tokio::spawn(axum::serve(listener, service).into_future());
        while !site.address.is_revoked() {
            tokio::time::sleep(REVOCATION_CHECK).await;
        }
        bail!("this page's address has been revoked with --new-token")
    })
}

async fn connect(State(site): State<Arc<Site>>, upgrade: WebSocketUpgrade) -> Response {
    upgrade.max_message_size(LARGEST_REQUEST).on_upgrade(|socket| socket::serve(site, socket))
}
