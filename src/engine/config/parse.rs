//! Reads the file so that an error costs only the key that it is in, and whatever would be unsafe without that key.

use std::collections::BTreeSet;
use std::path::PathBuf;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Config, TeamsConfig};
use crate::sys::{paths, store, text};

/// Elsewhere, one of these would be ignored, and panes that it was meant to keep would be closed.
const TEAM_KEYS: [&str; 3] = ["orphan_grace", "shutdown_grace", "spare"];
/// A file with more bad keys than this is not read at all.
const MOST_ERRORS: usize = 50;

struct ConfigFault {
    offset: usize,
    /// `section.key`, if the parser got that far.
    key: Option<String>,
    message: String,
}

impl ConfigFault {
    fn of(error: &toml::de::Error, key: Option<String>) -> Self {
        Self { offset: error.span().map_or(0, |span| span.start), key, message: error.message().into() }
    }

    fn line(&self, text: &str) -> usize {
        text.get(..self.offset).unwrap_or_default().matches('\n').count()
    }

    fn section<'a>(&'a self, text: &'a str) -> &'a str {
        let header =
            || text.lines().take(self.line(text) + 1).filter_map(|line| line.trim().strip_prefix('[')).last();
        let mut parts = self.key.as_deref().or_else(header).unwrap_or_default().split(['.', '[', ']']);
        parts.find(|part| !part.is_empty()).unwrap_or_default().trim()
    }

    fn describe(&self, text: &str, file: &str) -> String {
        let line = self.line(text);
        let written = text.lines().nth(line).unwrap_or_default().split('=').next().unwrap_or_default().trim();
        let key = self.key.as_deref().unwrap_or(written);
        text::line(&format!("{file}, line {}, key `{key}`: {}", line + 1, self.message), 1000)
    }
}

fn find_misplaced(path: &str, table: &DeTable, faults: &mut Vec<ConfigFault>) {
    for (key, value) in table {
        let (name, full) =
            (key.get_ref().to_lowercase().replace('-', "_"), format!("{path}{}", key.get_ref()));
        if path != "teams." && TEAM_KEYS.contains(&name.as_str()) {
            let message = format!("it belongs under [teams], as {name}");
            faults.push(ConfigFault { offset: key.span().start, key: Some(full.clone()), message });
        }
        let items = value.get_ref().as_array().map_or(std::slice::from_ref(value), |items| &items[..]);
        for inner in items.iter().filter_map(|item| item.get_ref().as_table()) {
            find_misplaced(&format!("{full}."), inner, faults);
        }
    }
}

/// Takes out the key that `path` leads through, or else its whole section.
fn remove(table: &mut DeTable, path: &str) {
    let mut steps = path.split(['.', '[']);
    let (section, key) = (steps.next().unwrap_or_default(), steps.next().unwrap_or_default());
    match table.get_mut(section).map(Spanned::get_mut) {
        Some(DeValue::Table(keys)) if keys.contains_key(key) => _ = keys.remove(key),
        _ => _ = table.remove(section),
    }
}

/// Reads what is good in the table, and adds a fault for each key that is not.
fn read(mut table: Spanned<DeTable>, file: &str, faults: &mut Vec<ConfigFault>) -> Option<Config> {
    for _ in 0..MOST_ERRORS {
        let mut warnings = Vec::new();
        let mut ignore =
            |key: serde_ignored::Path| warnings.push(format!("{file}: unknown key `{key}` is ignored"));
        let toml = serde_ignored::Deserializer::new(toml::Deserializer::from(table.clone()), &mut ignore);
        match serde_path_to_error::deserialize(toml) {
            Ok(config) => return Some(Config { warnings, ..config }),
            Err(error) => {
                remove(table.get_mut(), &error.path().to_string());
                faults.push(ConfigFault::of(error.inner(), Some(error.path().to_string())));
            }
        }
    }
    None
}

fn parse(text: &str, file: &str) -> Config {
    let (table, syntax_errors) = DeTable::parse_recoverable(text);
    let mut faults: Vec<ConfigFault> =
        syntax_errors.iter().map(|error| ConfigFault::of(error, None)).collect();
    find_misplaced("", table.get_ref(), &mut faults);
    let config = read(table, file, &mut faults);
    let Some(error) = faults.first().map(|fault| fault.describe(text, file)) else {
        return config.unwrap_or_default();
    };
    let Some(mut config) = config.filter(|_| faults.len() <= MOST_ERRORS) else {
        return Config::unreadable(error);
    };

    let mut in_error: BTreeSet<String> = faults.iter().map(|fault| fault.section(text).to_owned()).collect();
    // A bad quote or bracket may have swallowed later lines.
    let may_be_lost = |key: &str| !syntax_errors.is_empty() && text.contains(key);
    in_error.extend(may_be_lost("continue").then(|| "limits".into()));
    let is_about_spare =
        |fault: &ConfigFault| fault.key.as_ref().is_some_and(|key| key.to_lowercase().contains("spare"));
    let lacks_spare = config.teams.spare.as_ref().is_none_or(Vec::is_empty) || in_error.contains("teams");
    if faults.iter().any(is_about_spare) || may_be_lost("spare") && lacks_spare {
        config.teams.spare = None;
    }
    config.approvals.rules.clear();
    config.approvals.enabled &= !in_error.contains("approvals");
    Config { error: Some(error), sections_in_error: Some(in_error), ..config }
}

impl Config {
    pub fn path() -> PathBuf {
        paths::config_file()
    }

    pub fn load() -> Self {
        let path = Self::path();
        match store::read_text(&path) {
            Ok(None) => Self::default(),
            Ok(Some(text)) => parse(&text, &path.display().to_string()),
            Err(error) => Self::unreadable(format!("{error:#}")),
        }
    }

    fn unreadable(error: String) -> Self {
        Self {
            error: Some(error),
            teams: TeamsConfig { spare: None, ..TeamsConfig::default() },
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::engine::config::{ConfigChange, Grace};

    #[test]
    fn an_error_names_file_line_and_key() {
        for (text, key) in [
            ("[teams]\norphan_grace = \"soon\"", "teams.orphan_grace"),
            ("[teams]\norphan_grace = \"-1s\"", "teams.orphan_grace"),
            ("[teams]\norphan_graze = \"2s\"", "teams.orphan_graze"),
            ("[approvals]\nenable = true", "approvals.enable"),
            ("[alerts]\r\nsound = \"loud\"\r\n", "alerts.sound"),
            ("[teams]\nspare = oops", "spare"),
            ("[alerts]\norphan_grace = 'never'", "alerts.orphan_grace"),
            ("[Team]\nshutdown-grace = 'never'", "Team.shutdown-grace"),
            ("\nspare = 'db'", "spare"),
            ("[[hosts]]\nname = '-oProxyCommand=x'", "hosts[0].name"),
            ("[[hosts]]\nname = 'far -p 22'", "hosts[0].name"),
            ("\nhosts = ['far']", "hosts[0]"),
        ] {
            let error = parse(text, "c.toml").error.unwrap();
            assert!(error.starts_with(&format!("c.toml, line 2, key `{key}`")), "{error}");
        }
    }

    #[test]
    fn other_unknown_keys_only_warn() {
        let config = parse("colour = 1\n[alerts]\nbeep = true\nsound = false", "c.toml");
        assert_eq!((config.error, config.warnings.len(), config.alerts.sound), (None, 2, false));
    }

    #[test]
    fn what_has_one_meaning_is_accepted() {
        let after = |seconds| Grace::After(Duration::from_secs(seconds));
        for (value, grace) in
            [("2", after(2)), ("'2S'", after(2)), ("'1d'", after(86_400)), ("'Never '", Grace::Never)]
        {
            let config = parse(&format!("[teams]\norphan_grace = {value}"), "c.toml");
            assert_eq!((config.error, config.teams.orphan_grace), (None, grace));
        }
        let text = "[teams]\nspare = 'postgres, redis'\n[approvals]\nenabled = 'True'\n\
                    [alerts]\non = 'Waiting'\nntfy_url = 'https://host/topic/ '";
        let config = parse(text, "c.toml");
        assert_eq!(config.spare().unwrap(), ["postgres", "redis"]);
        assert!(
            config.error.is_none() && config.approvals.enabled && config.alerts.on == [ConfigChange::Waiting]
        );
        assert_eq!(config.alerts.ntfy_url, "https://host/topic");
        assert_eq!(parse("[hosts]\nname = 'me@far '", "c.toml").hosts[0].name, "me@far");
    }

    #[test]
    fn the_good_keys_outlive_an_error_but_no_rule_does() {
        let good = "[alerts]\nntfy_url = 'http://host/a'\n[approvals]\nenabled = true\nrules = [{action = 'send'}]\n";
        for bad in ["[teams]\norphan_grace = 'soon'\n", "[teams]\norphan_grace = 2s\n", "queue = 3\n"] {
            let config = parse(&format!("{bad}{good}"), "c.toml");
            assert!(config.error.is_some() && config.approvals.rules.is_empty(), "{bad}");
            assert!(config.approvals.enabled && config.alerts.ntfy_url == "http://host/a", "{bad}");
        }
    }

    #[test]
    fn spare_outlives_an_error_elsewhere() {
        let config = parse("[teams]\nspare = [\"db\"]\norphan_grace = 'soon'", "c.toml");
        assert_eq!((config.error.is_some(), config.spare().unwrap()), (true, &["db".to_owned()][..]));
        for text in
            ["[teams]\nspare = ['db']\norphan_grace = 3s", "[teams]\nspare = 3", "[alerts]\nspare = ['db']"]
        {
            assert!(parse(text, "c.toml").spare().is_err(), "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn a_file_in_error_names_its_line_and_has_no_rule(junk in r#"([a-z=\[\]" \n秘]|spare|rules){1,30}"#) {
            let config = parse(&format!("[approvals]\nrules = [{{action = 'send'}}]\n{junk}"), "c.toml");
            let has_no_rule = config.approvals.rules.is_empty();
            assert!(config.error.is_none_or(|error| error.starts_with("c.toml, line ") && has_no_rule));
        }
    }
}
