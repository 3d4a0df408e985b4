//! The providers' addresses that a client is given by its settings and flags, and not by its environment.

use std::collections::BTreeSet;
use std::path::Path;

use super::client::Resumes;
use crate::sys::store;

const LARGEST_FILE: u64 = 1 << 20;

/// Each value of a setting such as `base_url`, and each flag that picks a provider. They are only to be compared.
pub fn configured(
    client: &dyn Resumes,
    home: &Path,
    folder: &Path,
    arguments: &[String],
) -> BTreeSet<String> {
    let folders = folder.ancestors().chain([home]);
    let files = folders.flat_map(|folder| client.address_files().iter().map(|name| folder.join(name)));
    let named = arguments.iter().filter_map(|word| word.rsplit('=').next()).map(|path| folder.join(path));
    let texts = files.chain(named).filter_map(|file| store::read_plain(&file, LARGEST_FILE).ok());
    let texts =
        texts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain(arguments.iter().cloned());
    let picks_provider =
        |word: &&String| *word == "-p" || word.starts_with("--profile") || word.contains("model_provider");
    texts.flat_map(|text| base_urls(&text)).chain(arguments.iter().filter(picks_provider).cloned()).collect()
}

fn base_urls(text: &str) -> Vec<String> {
    let is_syntax = |c: char| c.is_whitespace() || "\"',".contains(c);
    let value = |rest: &str| {
        Some(
            rest.trim_start_matches(|c| is_syntax(c) || c == ':' || c == '=')
                .split(is_syntax)
                .next()?
                .to_owned(),
        )
    };
    text.to_lowercase().replace("base_url", "baseurl").split("baseurl").skip(1).filter_map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_found_in_json_toml_and_a_list_of_variables() {
        let text =
            "{\"baseURL\": \"http://a/v1\"}\nbase_url = 'http://b'\nAI_BASE_URL=http://c\nurl = \"http://d\"";
        assert_eq!(base_urls(text), ["http://a/v1", "http://b", "http://c"]);
    }
}
