//! Who is let in: a request with the token, for a name of ours, and from no other site's page.

use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};

use super::site::Site;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
/// A push links to this, followed by an agent's id.
const LINKS: &str = "/agent/";
/// Browsers keep no cookie for longer. Each visit renews it.
const COOKIE_SECONDS: u32 = 400 * 24 * 3600;

pub async fn admit(
    State(site): State<Arc<Site>>,
    ConnectInfo(peer): ConnectInfo<std::net::SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let (host, path) = (field(&request, header::HOST).unwrap_or_default(), request.uri().path());
    let is_public = is_public(&site, &host);
    let is_ours = (is_public || is_loopback(&host))
        && field(&request, header::ORIGIN).is_none_or(|origin| is_own_origin(&site, &host, &origin))
        && !site.address.is_revoked();
    let mut response = match path.strip_prefix(LINKS) {
        Some(id) if is_ours && is_public => follow_link(&site, &request, id),
        _ if is_ours && begins_with(path, &site.root()) => {
            site.strangers.admit(peer);
            let cookie = (is_public && path == site.root()).then(|| cookie(&site)).flatten();
            let mut response = next.run(request).await;
            response.headers_mut().extend(cookie.map(|cookie| (header::SET_COOKIE, cookie)));
            response
        }
        _ => refuse("Open the address that `supervise web` printed."),
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn field(request: &Request, name: HeaderName) -> Option<String> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default().to_lowercase())
}

/// The port is free, for the sake of tunnels and proxies.
fn without_port(host: &str) -> &str {
    host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name)
}

/// Any other name may be a site that has pointed its DNS at us.
fn is_loopback(host: &str) -> bool {
    matches!(without_port(host), "127.0.0.1" | "localhost" | "[::1]")
}

/// A loopback name never is, since its cookie would go to every port of this machine.
fn is_public(site: &Site, host: &str) -> bool {
    site.address.public.as_ref().is_some_and(|url| url.host == without_port(host)) && !is_loopback(host)
}

fn is_own_origin(site: &Site, host: &str, origin: &str) -> bool {
    is_loopback(host) && origin.strip_prefix("http://") == Some(host)
        || site.address.public.as_ref().is_some_and(|url| url.origin == origin)
}

/// It opens nothing by itself: it only leads a link to the address that this browser has had before.
fn cookie(site: &Site) -> Option<HeaderValue> {
    let secure = if site.address.public.as_ref()?.origin.starts_with("https:") { "; Secure" } else { "" };
    let (name, token) = (site.address.cookie_name(), &site.address.token);
    format!("{name}={token}; Path={LINKS}; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax{secure}")
        .parse()
        .ok()
}

fn follow_link(site: &Site, request: &Request, id: &str) -> Response {
    let ours = format!("{}={}", site.address.cookie_name(), site.address.token);
    let lists = request.headers().get_all(header::COOKIE).into_iter().filter_map(|list| list.to_str().ok());
    let has_been_here =
        lists.flat_map(|list| list.split(';')).any(|cookie| begins_with(cookie.trim(), &ours));
    if has_been_here && id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Redirect::to(&format!("{}#{id}", site.root())).into_response();
    }
    refuse(
        "This browser has not opened the page before, or its address has been revoked. \
        Open the address that `supervise web` printed, and then this link again.",
    )
}

/// Without a viewport, a phone draws it too small to read.
fn refuse(advice: &'static str) -> Response {
    let head = r#"<!doctype html><meta name="viewport" content="width=device-width, initial-scale=1"><title>supervise</title>"#;
    (StatusCode::FORBIDDEN, Html(format!("{head}\n<p>{advice}\n"))).into_response()
}

/// It takes as long for a near miss as for a wild guess.
fn begins_with(text: &str, secret: &str) -> bool {
    text.len() >= secret.len()
        && text.bytes().zip(secret.bytes()).fold(0, |wrong, (a, b)| wrong | std::hint::black_box(a ^ b)) == 0
}
