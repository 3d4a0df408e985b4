//! Who is let in: a request with the token, for a loopback name, and from no other site's page.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Site;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub async fn admit(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let mut response = match is_allowed(&site, &request) {
        true => next.run(request).await,
        false => (StatusCode::FORBIDDEN, "Open the address that `supervise web` printed.\n").into_response(),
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

fn is_allowed(site: &Site, request: &Request) -> bool {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(header::HOST).unwrap_or_default();
    is_loopback(host)
        && header(header::ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == Some(host))
        && begins_with(request.uri().path(), &site.root())
}

/// Any other name may be a site that has pointed its DNS at us. The port is free, for the sake of tunnels.
fn is_loopback(host: &str) -> bool {
    let is_port = |port: &str| port.parse::<u16>().is_ok();
    let name = host.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(host, |(name, _)| name);
    matches!(name, "127.0.0.1" | "localhost" | "[::1]")
}

/// It takes as long for a near miss as for a wild guess.
fn begins_with(path: &str, root: &str) -> bool {
    path.len() >= root.len()
        && path.bytes().zip(root.bytes()).fold(0, |wrong, (a, b)| wrong | std::hint::black_box(a ^ b)) == 0
}
