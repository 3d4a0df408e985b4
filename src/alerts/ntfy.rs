//! Push alerts through an ntfy server.

use anyhow::{Result, anyhow};
use base64::Engine;

use crate::config;

/// ntfy turns a longer body into an attachment.
const BODY_LIMIT: usize = 4000;

pub fn push(config: &config::Alerts, title: &str, body: &str) -> Result<()> {
    let agent = ureq::Agent::config_builder().timeout_global(Some(super::PATIENCE));
    #[cfg(target_os = "macos")]
    let agent =
        agent.tls_config(ureq::tls::TlsConfig::builder().provider(ureq::tls::TlsProvider::NativeTls).build());
    let mut request = agent.build().new_agent().post(&config.ntfy_url).header("Title", header(title));
    if !config.ntfy_token.is_empty() {
        request = request.header("Authorization", format!("Bearer {}", config.ntfy_token));
    }
    let sent = request.send(&body[..body.floor_char_boundary(BODY_LIMIT)]);
    // Whoever knows the topic can read it, so the URL stays out of the log.
    sent.map(drop).map_err(|error| {
        anyhow!("the push failed: {}", error.to_string().replace(&config.ntfy_url, "ntfy_url"))
    })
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
