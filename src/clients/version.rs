//! A client's version number.

use std::fmt;

use super::client::Client;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Version(pub [u32; 3]);

impl Version {
    /// The first version number in `text`.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = |word: &str| {
            word.split('.').map(str::parse).collect::<Result<Vec<u32>, _>>().ok()?.try_into().ok()
        };
        text.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(numbers).map(Self)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0[0], self.0[1], self.0[2])
    }
}

/// What the client on PATH says its version is. One that we do not know might take the flag for a prompt.
pub fn version(client: &dyn Client) -> Option<String> {
    if client.is_users() {
        return None;
    }
    let mut command = std::process::Command::new(client.program());
    let ran =
        crate::sys::process::run(command.arg("--version"), b"", std::time::Duration::from_secs(10)).ok()?;
    ran.stdout.lines().next().filter(|_| ran.success).map(|line| crate::sys::text::line(line, 80))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_version_is_found_among_words(numbers: [u32; 3], before in "[a-z ]{0,9}", after in "( [(a-z)0-9.]{0,9})?") {
            assert_eq!(Version::parse(&format!("{before}{}{after}", Version(numbers))), Some(Version(numbers)));
        }
    }
}
