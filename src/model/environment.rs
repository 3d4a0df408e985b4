//! An agent's environment as it is stored: whole, but for the values that may be secrets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::sys::process::Env;
use crate::sys::secrets;

/// It has no `Debug`, because a value may be a secret that nothing gave away.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    pub plain: BTreeMap<String, String>,
    salt: String,
    pub secrets: BTreeMap<String, Secret>,
}

/// Salted digests of a secret's value.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Secret {
    pub value: String,
    /// Of where it leads, if it is a URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
}

impl Environment {
    pub fn new(env: &Env, salt: &str) -> Self {
        let mut stored = Self { salt: salt.into(), ..Self::default() };
        for (name, value) in env.iter() {
            if secrets::is_secret(name, value) {
                stored.secrets.insert(name.into(), stored.digests(value));
            } else {
                stored.plain.insert(name.into(), value.into());
            }
        }
        stored
    }

    pub fn salt(&self) -> &str {
        &self.salt
    }

    pub fn digests(&self, value: &str) -> Secret {
        let digest = |text| secrets::digest(&self.salt, text);
        Secret { value: digest(value), address: secrets::address(value).map(digest) }
    }

    pub fn has_secrets_in(&self, env: &Env) -> bool {
        self.secrets
            .iter()
            .all(|(name, secret)| env.get(name).is_some_and(|value| self.digests(value) == *secret))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.plain.keys().chain(self.secrets.keys()).map(String::as_str)
    }

    /// True if `env` has the same value for this variable, or lacks it too. A URL may differ in its login.
    pub fn agrees_with(&self, env: &Env, name: &str) -> bool {
        let (value, plain) = (env.get(name), self.plain.get(name).filter(|plain| !plain.is_empty()));
        match self.secrets.get(name).zip(value.map(|value| self.digests(value))) {
            Some((then, now)) => {
                then.value == now.value || then.address.is_some() && then.address == now.address
            }
            None => !self.secrets.contains_key(name) && plain.map(String::as_str) == value,
        }
    }
}
