//! The address at which a proxy of the user's offers the page.

use serde::Deserializer;
use serde::de::Error;
use ureq::http::Uri;

use super::values;

#[derive(Clone, Debug, PartialEq)]
pub struct PublicUrl {
    /// As a browser writes it: in lower case, and without the scheme's own port.
    pub origin: String,
    pub host: String,
}

impl PublicUrl {
    /// Where a push leads. It holds no token: the browser's cookie supplies that.
    pub fn link(&self, agent: &str) -> String {
        format!("{}/agent/{agent}", self.origin)
    }

    fn parse(url: &str) -> Result<Self, &'static str> {
        let url = url.to_lowercase();
        let uri: Uri =
            url.parse().map_err(|_| "it is no URL; write a name that is not ASCII in its xn-- form")?;
        let (scheme, host) = uri.scheme_str().zip(uri.host()).ok_or("it names no host")?;
        let port = uri.port_u16().map_or(String::new(), |port| format!(":{port}"));
        if host.is_empty() || url != format!("{scheme}://{host}{port}") {
            return Err(
                "it takes only a scheme, a host and perhaps a port, such as https://desk.example.net",
            );
        }
        let is_usual = matches!((scheme, port.as_str()), ("https", ":443") | ("http", ":80"));
        Ok(Self {
            origin: if is_usual { format!("{scheme}://{host}") } else { url.clone() },
            host: host.into(),
        })
    }
}

pub fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Option<PublicUrl>, D::Error> {
    let url = values::url(from)?;
    (!url.is_empty()).then(|| PublicUrl::parse(&url)).transpose().map_err(Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_read_as_a_browser_would_write_it() {
        let origin = |text: &str| read(toml::Value::from(text)).ok().flatten().map(|url| url.origin);
        for same in ["https://desk.example.net", " HTTPS://Desk.Example.net:443/ "] {
            assert_eq!(origin(same).as_deref(), Some("https://desk.example.net"));
        }
        assert_eq!(origin("https://desk:8443").as_deref(), Some("https://desk:8443"));
        for bad in [
            "desk.example.net",
            "https://desk/supervise",
            "https://me@desk",
            "https://desk:x",
            "https://desk?a",
        ] {
            assert!(read(toml::Value::from(bad)).is_err(), "{bad}");
        }
    }
}
