//! Push alerts through an ntfy server.

use std::time::Duration;

use base64::Engine;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use ureq::http::{Response, StatusCode, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::engine::config;
use crate::sys::clock;

/// ntfy turns a longer body into an attachment.
const BODY_LIMIT: usize = 4000;
const MOST_REDIRECTS: usize = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Content {
    pub title: String,
    pub body: String,
    /// What a tap on it opens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
}

/// Why a push was not taken. Whoever knows the topic can read it, so no URL is ever part of it.
#[derive(Debug)]
pub struct PushFailure {
    pub retry: Retry,
    why: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    Never,
    /// It did not arrive. The server may have said how long to wait.
    Later(Option<Duration>),
    /// The server did not answer, and so may have taken it.
    Unanswered,
}

impl PushFailure {
    fn new(retry: Retry, why: impl Into<String>) -> Self {
        Self { retry, why: why.into() }
    }
}

impl std::fmt::Display for PushFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "the push failed: {}", self.why)
    }
}

impl std::error::Error for PushFailure {}

/// Makes one attempt. Redirects are followed here, since ureq would turn the POST into a GET.
pub fn push(config: &config::Alerts, Content { title, body, link }: &Content) -> Result<(), PushFailure> {
    let first: Uri =
        config.ntfy_url.parse().map_err(|_| PushFailure::new(Retry::Never, "ntfy_url is no URL"))?;
    let (mut url, began) = (first.clone(), std::time::Instant::now());
    for redirects in 0..=MOST_REDIRECTS {
        let mut request = agent(super::program::CHANNEL_TIMEOUT.saturating_sub(began.elapsed())).post(&url);
        if !config.ntfy_token.is_empty() && is_same_server(&first, &url) {
            request = request.header("Authorization", format!("Bearer {}", config.ntfy_token));
        }
        if let Some(link) = link {
            request = request.header("Click", link);
        }
        let sent = request.header("Title", header(title)).send(&body[..body.floor_char_boundary(BODY_LIMIT)]);
        let response = sent.map_err(|error| unsent(&error, &url))?;
        if !response.status().is_redirection() {
            return judge(&response, redirects > 0, clock::now());
        }
        let next = field(&response, "location").and_then(|location| follow(&url, location));
        url = next.ok_or_else(|| {
            PushFailure::new(
                Retry::Never,
                "it was redirected to no address, or from https to http; correct ntfy_url",
            )
        })?;
    }
    Err(PushFailure::new(Retry::Later(None), "it was redirected again and again; check ntfy_url"))
}

fn agent(timeout: Duration) -> ureq::Agent {
    let agent = ureq::Agent::config_builder()
        .timeout_global(Some(timeout))
        .timeout_resolve(Some(CONNECT_TIMEOUT))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .max_redirects(0)
        .http_status_as_error(false)
        .tls_config(tls());
    agent.build().new_agent()
}

#[cfg(target_os = "linux")]
fn tls() -> TlsConfig {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but compiles far sooner than aws-lc"
    )]
    let provider = rustls::crypto::ring::default_provider();
    TlsConfig::builder().unversioned_rustls_crypto_provider(provider.into()).root_certs(roots()).build()
}

#[cfg(target_os = "macos")]
fn tls() -> TlsConfig {
    TlsConfig::builder().provider(ureq::tls::TlsProvider::NativeTls).root_certs(roots()).build()
}

/// The system's roots, and those of `SSL_CERT_FILE`. A system that has none gets Mozilla's.
fn roots() -> RootCerts {
    // That variable takes the place of the system's, so those are also read by their usual path.
    let usual = rustls_native_certs::load_certs_from_paths(None, Some("/etc/ssl/certs".as_ref()));
    let all = rustls_native_certs::load_native_certs().certs.into_iter().chain(usual.certs);
    let all: Vec<_> = all.map(|root| Certificate::from_der(&root).to_owned()).collect();
    if all.is_empty() { RootCerts::WebPki } else { all.into() }
}

fn unsent(error: &ureq::Error, url: &Uri) -> PushFailure {
    let retry = match error {
        ureq::Error::Timeout(ureq::Timeout::Resolve | ureq::Timeout::Connect) => Retry::Later(None),
        ureq::Error::Timeout(_) => Retry::Unanswered,
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => Retry::Never,
        _ => Retry::Later(None),
    };
    PushFailure::new(retry, error.to_string().replace(&url.to_string(), "ntfy_url"))
}

fn field<'a, B>(response: &'a Response<B>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn judge<B>(response: &Response<B>, was_redirected: bool, now: Timestamp) -> Result<(), PushFailure> {
    let status = response.status();
    let is_page = field(response, "content-type").is_some_and(|kind| kind.starts_with("text/html"));
    if status.is_success() && was_redirected && is_page {
        return Err(PushFailure::new(Retry::Later(None), "it was redirected to a web page, perhaps a login"));
    }
    if status.is_success() {
        return Ok(());
    }
    let is_passing = status.is_server_error()
        || matches!(
            status,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_EARLY
        );
    let wait = field(response, "retry-after").and_then(|value| retry_after(value, now));
    let retry = if is_passing { Retry::Later(wait) } else { Retry::Never };
    let hint = if was_redirected { " after a redirect; set ntfy_url to the new address" } else { "" };
    Err(PushFailure::new(retry, format!("the server answered {status}{hint}")))
}

/// The header holds seconds, or a date.
fn retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    let until = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok();
    value.parse().ok().map(Duration::from_secs).or_else(|| Some(clock::between(now, until()?)))
}

/// Where a redirect leads, unless that would give up encryption.
fn follow(from: &Uri, location: &str) -> Option<Uri> {
    let (scheme, authority) = (from.scheme_str()?, from.authority()?);
    let whole = match location {
        _ if location.starts_with("http://") || location.starts_with("https://") => location.to_owned(),
        _ if location.starts_with("//") => format!("{scheme}:{location}"),
        _ if location.starts_with('/') => format!("{scheme}://{authority}{location}"),
        _ => format!("{scheme}://{authority}{}/{location}", from.path().rsplit_once('/')?.0),
    };
    whole.parse().ok().filter(|to: &Uri| scheme == "http" || to.scheme_str() == Some("https"))
}

/// Whether `to` may have the token that is meant for `from`. The usual move from http to https counts.
fn is_same_server(from: &Uri, to: &Uri) -> bool {
    from.host().zip(to.host()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b)) && from.port() == to.port()
}

/// A header holds ASCII only. ntfy reads anything else in the form of RFC 2047.
fn header(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && !text.contains("=?");
    if is_plain {
        text.into()
    } else {
        format!("=?UTF-8?B?{}?=", base64::engine::general_purpose::STANDARD.encode(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_keeps_encryption_and_only_the_same_server_gets_the_token() {
        let from: Uri = "https://a.example/x/topic".parse().unwrap();
        for (location, to, has_token) in [
            ("new", "https://a.example/x/new", true),
            ("/new?a=b", "https://a.example/new?a=b", true),
            ("//b.example/t", "https://b.example/t", false),
            ("https://a.example:8443/t", "https://a.example:8443/t", false),
            ("https://a.example@b.example/t", "https://a.example@b.example/t", false),
        ] {
            let url = follow(&from, location).unwrap();
            assert_eq!((url.to_string().as_str(), is_same_server(&from, &url)), (to, has_token));
        }
        assert_eq!(follow(&from, "http://a.example/x/topic"), None);
    }

    /// Built without a TLS provider, ureq compiles all the same, and panics at the first https address.
    #[test]
    fn a_push_to_an_https_address_begins_a_handshake() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let ntfy_url = format!("https://{}/topic", server.local_addr().unwrap());
        let (sender, received) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let mut first = [0; 2];
            std::io::Read::read_exact(&mut server.accept().unwrap().0, &mut first).unwrap();
            sender.send(first).unwrap();
        });
        push(&config::Alerts { ntfy_url, ..Default::default() }, &Content::default()).unwrap_err();
        // These are the type and the major version of a handshake record.
        assert_eq!(received.recv_timeout(Duration::from_secs(30)), Ok([22, 3]));
    }

    #[test]
    fn retry_after_is_read_as_seconds_or_as_a_date() {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        assert_eq!(retry_after("7", now), Some(Duration::from_secs(7)));
        assert_eq!(retry_after("Thu, 01 Jan 2026 00:01:00 GMT", now), Some(Duration::from_secs(60)));
        assert_eq!(retry_after("soon", now), None);
    }
}
