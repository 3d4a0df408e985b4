//! The environment that an agent comes back with: the one that it had, with its secrets from the caller.

use std::collections::BTreeSet;

use crate::model::environment::Environment;
use crate::sys::process::{self, Env};
use crate::sys::{secrets, text};

/// These parts of a name say that a variable chooses where requests go.
const ADDRESSES: [&str; 11] =
    ["URL", "URI", "HOST", "ENDPOINT", "ADDR", "SERVER", "_BASE", "DOMAIN", "RESOURCE", "REGISTRY", "PROXY"];

/// What its client says of the variables.
pub struct Roles<'a> {
    /// Those that chose the agent's provider and account.
    pub provider: &'a [String],
    /// Those that choose the caller's.
    pub callers_provider: &'a [String],
    pub is_limit: &'a dyn Fn(&str) -> bool,
    /// Its settings, flags and wrapper name the same provider's addresses as the caller's settings.
    pub has_callers_settings: bool,
}

#[derive(Default)]
pub struct RestoredEnvironment {
    pub env: Env,
    /// Why it must not be started with that.
    pub differences: Vec<String>,
    pub notes: Vec<String>,
}

pub fn restore(stored: &Environment, caller: &Env, roles: &Roles) -> RestoredEnvironment {
    let mut variables: Vec<(&str, &str)> =
        caller.iter().filter(|(name, _)| process::is_of_login(name)).collect();
    variables.extend(stored.plain.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    let (mut differences, mut missing, mut changed) = (Vec::new(), Vec::new(), Vec::new());
    for (name, secret) in &stored.secrets {
        let shown = text::line(name, 60);
        let is_needed = roles.provider.contains(name) || (roles.is_limit)(name);
        match caller.get(name) {
            None if is_needed => differences.push(format!("it had {shown} set, which is not set here")),
            None => missing.push(shown),
            Some(value) if stored.digests(value) == *secret => variables.push((name, value)),
            Some(value) => match why_not_taken(name, value, stored, caller, roles) {
                Some(why) => differences.push(format!("{shown} has another value here, and {why}")),
                None => {
                    variables.push((name, value));
                    changed.push(shown);
                }
            },
        }
    }
    let mut notes = Vec::new();
    if !changed.is_empty() {
        notes
            .push(format!("it gets your value, which is not the one that it had, of {}", changed.join(", ")));
    }
    if !missing.is_empty() {
        notes.push(format!(
            "it is without these, which may be secrets and are not set here: {}",
            missing.join(", ")
        ));
    }
    RestoredEnvironment { env: variables.into_iter().collect(), differences, notes }
}

/// For `--force`: the caller's environment, within the agent's own limits.
pub fn forced(stored: Option<&Environment>, caller: &Env, roles: &Roles) -> RestoredEnvironment {
    let limits = stored.iter().flat_map(|stored| &stored.plain).filter(|(name, _)| (roles.is_limit)(name));
    let env = caller.iter().chain(limits.map(|(name, value)| (name.as_str(), value.as_str()))).collect();
    let names: BTreeSet<&String> = roles.provider.iter().chain(roles.callers_provider).collect();
    let differs = |name: &&String| stored.is_some_and(|stored| !stored.agrees_with(&env, name));
    let differing: Vec<String> = names.into_iter().filter(differs).map(|name| text::line(name, 60)).collect();
    let note = match differing.is_empty() {
        true => "your environment".into(),
        false => format!("your environment, whose provider differs in {}", differing.join(", ")),
    };
    RestoredEnvironment { env, differences: Vec::new(), notes: vec![note] }
}

/// For a record of format 2, which has only the names of its provider's variables.
pub fn without_record(caller: &Env, roles: &Roles) -> RestoredEnvironment {
    let had = |name: &str| roles.provider.iter().any(|had| had == name);
    let is_withheld = |name: &str| {
        !had(name) && ((roles.is_limit)(name) || roles.callers_provider.iter().any(|own| own == name))
    };
    let missing = roles.provider.iter().filter(|name| caller.get(name).is_none());
    RestoredEnvironment {
        env: caller.only(|name| !is_withheld(name)),
        differences: missing
            .map(|name| format!("it had {} set, which is not set here", text::line(name, 60)))
            .collect(),
        notes: Vec::new(),
    }
}

fn is_address(name: &str) -> bool {
    ADDRESSES.iter().any(|part| name.to_uppercase().contains(part))
}

/// `GITLAB_TOKEN` goes with `GITLAB_HOST`, and `PGPASSWORD` with `PGHOST`.
fn are_of_one_service(a: &str, b: &str) -> bool {
    let service = |name: &str| {
        name.split_once('_').map_or(name.get(..2).unwrap_or(name), |(first, _)| first).to_uppercase()
    };
    service(a) == service(b)
}

/// Keys are rotated, so a changed one is taken unless it, or the conversation, would reach an address that is new to it.
fn why_not_taken(
    name: &str,
    value: &str,
    stored: &Environment,
    caller: &Env,
    roles: &Roles,
) -> Option<String> {
    if (roles.is_limit)(name) {
        return Some("may limit it less".into());
    }
    let is_url = stored.digests(value).address.is_some()
        || stored.secrets.get(name).is_some_and(|had| had.address.is_some());
    if is_url
        || is_address(name) && !["KEY", "TOKEN", "SECRET", "PASS"].iter().any(|part| name.contains(part))
    {
        return (!stored.agrees_with(caller, name)).then(|| "would lead to another address".into());
    }
    if !secrets::is_secret_name(name) && !secrets::has_prefix(value) {
        return Some("nothing says that it is a key, which could have been rotated".into());
    }
    let is_providers =
        |name: &str| roles.provider.iter().chain(roles.callers_provider).any(|known| known == name);
    if is_providers(name) && !roles.has_callers_settings {
        return Some(
            "its settings, flags or wrapper would send that to another address than yours do".into(),
        );
    }
    let steers_it = |other: &&str| {
        let is_switch = other.contains("_USE_") || other.ends_with("_PROVIDER_TYPE");
        let is_key =
            stored.secrets.get(*other).is_some_and(|had| had.address.is_none()) && other.contains("KEY");
        is_providers(name) && is_providers(other) && (is_switch || is_address(other) && !is_key)
            || is_address(other) && !is_key && are_of_one_service(name, other)
            || ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].contains(&other.to_uppercase().as_str())
    };
    let names: BTreeSet<&str> = stored.names().chain(caller.names()).filter(|other| *other != name).collect();
    let other = names.into_iter().filter(steers_it).find(|other| !stored.agrees_with(caller, other))?;
    Some(format!("would reach an address that has not had it, since {} differs too", text::line(other, 60)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_roles<T>(had: &Env, caller: &Env, test: impl FnOnce(Roles) -> T) -> T {
        let provider = |env: &Env| {
            env.names().filter(|name| name.starts_with("AI_")).map(String::from).collect::<Vec<_>>()
        };
        let is_limit = |name: &str| name == "LIMIT_KEY";
        test(Roles {
            provider: &provider(had),
            callers_provider: &provider(caller),
            is_limit: &is_limit,
            has_callers_settings: true,
        })
    }

    /// What it gets, or else the first difference.
    fn after(had: &str, caller: &str) -> Result<String, String> {
        let [had, caller] = [had, caller].map(|line| Env::parse(line.split(' ')));
        let restored =
            with_roles(&had, &caller, |roles| restore(&Environment::new(&had, "salt"), &caller, &roles));
        let variables: Vec<String> =
            restored.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        restored.differences.into_iter().next().map_or(Ok(variables.join(" ")), Err)
    }

    #[test]
    fn it_gets_its_own_variables_the_callers_login_and_only_the_secrets_that_it_had() {
        for (had, caller, gets) in [
            ("DB=own EMPTY=", "DB=other AI_KEY=k DISPLAY=:1", "DB=own DISPLAY=:1 EMPTY="),
            ("AI_KEY=k AI_URL=gateway", "AI_KEY=k AI_URL=other", "AI_KEY=k AI_URL=gateway"),
            ("AI_KEY=old AI_URL=gateway", "AI_KEY=new AI_URL=gateway X_URL=x", "AI_KEY=new AI_URL=gateway"),
            ("DB=pg://me:old@db/app", "DB=pg://me:new@db/app", "DB=pg://me:new@db/app"),
            ("GIT_TOKEN=t A=1", "", "A=1"),
            ("AI_KEY=old AI_MODEL=a", "AI_KEY=new AI_MODEL=b", "AI_KEY=new AI_MODEL=a"),
            ("AI_KEY=old AI_URL_KEY=a", "AI_KEY=new AI_URL_KEY=b", "AI_KEY=new AI_URL_KEY=b"),
            ("GIT_TOKEN=old GIT_PAGER=a", "GIT_TOKEN=new GIT_PAGER=b", "GIT_PAGER=a GIT_TOKEN=new"),
        ] {
            assert_eq!(after(had, caller).as_deref(), Ok(gets));
        }
    }

    #[test]
    fn no_key_and_no_conversation_reaches_a_new_address_and_the_refusal_names_the_variable() {
        for (had, caller, named) in [
            ("AI_KEY=k", "", "AI_KEY"),
            ("AI_KEY=old AI_URL=gateway", "AI_KEY=new", "AI_URL"),
            ("AI_KEY=old", "AI_KEY=new AI_URL=gateway", "AI_URL"),
            ("AI_KEY=old", "AI_KEY=new AI_USE_CLOUD=1", "AI_USE_CLOUD"),
            ("AI_KEY=old https_proxy=theirs", "AI_KEY=new", "https_proxy"),
            ("AI_URL=https://me:k@gateway", "AI_URL=https://me:k@other", "AI_URL"),
            ("DB=pg://me:k@db/app", "DB=pg://me:k@db/other", "DB"),
            ("PGPASSWORD=old PGHOST=a", "PGPASSWORD=new PGHOST=b", "PGHOST"),
            ("LIMIT_KEY=narrow", "LIMIT_KEY=wide", "LIMIT_KEY"),
            ("LIMIT_KEY=narrow", "", "LIMIT_KEY"),
            ("DB_KEY=pg://me:k@db/app", "DB_KEY=other", "DB_KEY"),
            ("DB_KEY=other", "DB_KEY=pg://me:k@db/app", "DB_KEY"),
            ("AI_KEY=old", "AI_KEY=new HTTP_PROXY=ours", "HTTP_PROXY"),
            ("AI_KEY=old", "AI_KEY=new AI_KEY_URL=https://other", "AI_KEY_URL"),
            ("VAULT_TOKEN=old VAULT_ADDR=a", "VAULT_TOKEN=new VAULT_ADDR=b", "VAULT_ADDR"),
            ("TARGET=ShopDev2", "TARGET=Billing1", "TARGET"),
        ] {
            assert!(after(had, caller).is_err_and(|why| why.contains(named)), "{had} with {caller}");
        }
    }

    #[test]
    fn a_changed_key_does_not_go_to_an_address_that_only_the_agents_settings_name() {
        let [had, caller] = ["AI_KEY=old", "AI_KEY=new"].map(|entry| Env::parse([entry]));
        let stored = Environment::new(&had, "salt");
        let restored = with_roles(&had, &caller, |roles| {
            restore(&stored, &caller, &Roles { has_callers_settings: false, ..roles })
        });
        assert!(restored.differences[0].contains("AI_KEY"));
    }

    #[test]
    fn a_secret_that_has_changed_or_is_missing_is_named() {
        let notes = |caller: &str| {
            let [had, caller] = ["GIT_TOKEN=old", caller].map(|entry| Env::parse([entry]));
            with_roles(&had, &caller, |roles| restore(&Environment::new(&had, "salt"), &caller, &roles)).notes
        };
        assert!(notes("GIT_TOKEN=old").is_empty());
        for (caller, words) in [("GIT_TOKEN=new", "your value"), ("A=1", "is without")] {
            assert!(
                matches!(&notes(caller)[..], [note] if note.contains(words) && note.ends_with("GIT_TOKEN"))
            );
        }
    }

    #[test]
    fn force_gives_it_the_callers_variables_but_keeps_its_own_limits() {
        let [had, caller] = ["AI_URL=a AI_MODEL=m LIMIT=narrow OWN=1", "AI_URL=b AI_MODEL=m LIMIT=wide"]
            .map(|line| Env::parse(line.split(' ')));
        let restored = with_roles(&had, &caller, |roles| {
            let roles = Roles { is_limit: &|name| name == "LIMIT", ..roles };
            forced(Some(&Environment::new(&had, "salt")), &caller, &roles)
        });
        assert_eq!(
            ["AI_URL", "LIMIT", "OWN"].map(|name| restored.env.get(name)),
            [Some("b"), Some("narrow"), None]
        );
        assert_eq!(restored.notes, ["your environment, whose provider differs in AI_URL"]);
    }

    #[test]
    fn without_a_record_it_gets_the_callers_but_for_a_providers_that_it_did_not_have() {
        let [had, caller] = ["AI_URL=a", "AI_URL=b AI_KEY=k MINE=1"].map(|line| Env::parse(line.split(' ')));
        let restored = with_roles(&had, &caller, |roles| without_record(&caller, &roles));
        assert_eq!(restored.env.names().collect::<Vec<_>>(), ["AI_URL", "MINE"]);
    }
}
