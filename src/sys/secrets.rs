//! Whether a name or a text may be a secret's. Where that is in doubt, it is.

use std::path::Path;

use sha2::{Digest, Sha256};

/// These mark a secret anywhere in a name.
const PARTS: &str = "KEY TOKEN SECRET PASS PWD CRED AUTH COOKIE PRIVATE BEARER SIGNATURE SIGNING WEBHOOK HEADERS \
    LICENSE MNEMONIC CERT PSWD";
/// These do so only as whole words.
const WORDS: &str = "PAT PIN OTP TOTP DSN JWT SALT SEED SIG SK SAS PSK HMAC SESSION SID";
/// Ordinary words that hold one of the parts.
const INNOCENT: &str = "AUTHOR BYPASS ASKPASS PASSTHROUGH KEYBOARD KEYMAP KEYTIMEOUT KEYRING TOKENIZERS";
/// A name that ends in one of these says how something is done, even if that is a login: `AUTH_MODE`.
const WAYS: &str = "MODE TYPE METHOD STORE DRIVER PROVIDER BACKEND LOG";
/// One that ends in one of these names a thing, and such names often have capitals and digits.
const THINGS: &str = "PROFILE PROJECT MODEL DATABASE DB SCHEMA REGION ZONE BUCKET CLUSTER CONTEXT NAMESPACE \
    WORKSPACE SUBSCRIPTION TENANT ACCOUNT ORG ORGANIZATION BRANCH VERSION ENV ENVIRONMENT STAGE HOST NAME";
const PREFIXES: &str =
    "sk- sk_ pk_ rk_ ghp_ gho_ ghs_ ghu_ github_pat_ glpat- xox AKIA ASIA AIza eyJ hf_ tk_ whsec_";

fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(|c: char| !c.is_ascii_alphanumeric()).map(str::to_uppercase)
}

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}

pub fn is_secret_name(name: &str) -> bool {
    let is_secret = |word: String| {
        has(WORDS, &word) || word.ends_with("PW") || PARTS.split_whitespace().any(|part| word.contains(part))
    };
    words(name).filter(|word| !has(INNOCENT, word)).any(is_secret)
}

/// True if a variable may hold a secret, by its name or by the looks of its value.
pub fn is_secret(name: &str, value: &str) -> bool {
    let is_switch = matches!(value.to_lowercase().as_str(), "" | "0" | "1" | "true" | "false");
    let is_count = name.ends_with("TOKENS") && value.parse::<u32>().is_ok();
    let names_place = ["PATH", "DIR", "DIRS", "HOME", "ROOT", "FILE"].iter().any(|end| name.ends_with(end));
    // The name of a file is no secret, whatever the file holds.
    let is_path = value.starts_with('/') && (names_place || Path::new(value).exists());
    let is_search_path = name == "PATH";
    let upper = name.to_uppercase();
    let ends_in =
        |list: &str| list.split_whitespace().any(|end| upper.trim_end_matches("_ID").ends_with(end));
    let is_login = ends_in("USER USERNAME LOGIN") && value.contains([':', '/']);
    if is_switch || is_count || is_path || is_search_path || ends_in(WAYS) && is_plain_name(value) {
        false
    } else if is_secret_name(name) || is_login {
        true
    } else {
        !(ends_in(THINGS) && is_plain_name(value)) && looks_secret(value)
    }
}

/// Whether a value is short words and numbers, with none of a key's sure signs.
fn is_plain_name(value: &str) -> bool {
    !has_prefix(value)
        && value
            .split(['-', '_', '.', '/', '=', ',', '[', ']'])
            .all(|word| word.len() < 20 && word.bytes().all(|byte| byte.is_ascii_alphanumeric()))
        && !(value.contains('=') && value.split([',', '=']).any(|word| word.to_uppercase().contains("PASS")))
}

/// Whether it begins as the keys of a well-known service do.
pub fn has_prefix(piece: &str) -> bool {
    piece.len() >= 10 && PREFIXES.split_whitespace().any(|prefix| piece.starts_with(prefix))
}

/// `-u me:password`, or `-ume -ppassword`.
fn has_login_flags(text: &str) -> bool {
    let words: Vec<&str> = text.split_whitespace().collect();
    let mut after_user =
        words.iter().skip_while(|word| !word.starts_with("-u") && !word.starts_with("--user"));
    after_user.clone().take(2).any(|word| word.contains(':')) || after_user.any(|word| word.starts_with("-p"))
}

/// True if a text holds something random, a login, or a value under a secret's name.
pub fn looks_secret(text: &str) -> bool {
    // Bytes that are not UTF-8 cannot be judged.
    if text.contains("-----BEGIN") || text.contains(char::REPLACEMENT_CHARACTER) {
        return true;
    }
    let is_separator = |c: char| c.is_whitespace() || ":=,;?&\"'{}".contains(c);
    let pieces: Vec<&str> = text.split(is_separator).filter(|piece| !piece.is_empty()).collect();
    let is_label = |piece: &&str| !piece.contains(['/', '.']) && is_secret_name(piece);
    pieces.iter().rev().skip(1).any(is_label)
        || has_login_flags(text)
        || text.split_whitespace().any(has_login)
        || pieces.iter().any(|piece| looks_random(piece) && looks_random(beyond_files(piece)))
}

/// `user:password@host`, `user/password@host`, or anything before the host of a URL.
fn has_login(word: &str) -> bool {
    word.split_once('@').is_some_and(|(before, _)| match before.split_once("://") {
        Some((_, login)) => !login.contains('/') || login.contains(':'),
        None => {
            before.matches([':', '/']).count() == 1 && !before.starts_with('/') && !before.ends_with('/')
                || before.contains(':') && !before.contains('/')
        }
    })
}

/// What is left of a path without the folders that exist, whose names often have a hash in them.
fn beyond_files(piece: &str) -> &str {
    let path = if piece.starts_with('-') { piece.find('/').map_or(piece, |at| &piece[at..]) } else { piece };
    let existing = Path::new(path).ancestors().find(|folder| folder.is_absolute() && folder.exists());
    existing.and_then(|folder| path.strip_prefix(folder.to_str()?)).unwrap_or(piece)
}

fn looks_random(piece: &str) -> bool {
    let has = |text: &str, test: fn(&u8) -> bool| text.as_bytes().iter().any(test);
    let is_mixed = |text: &str| has(text, u8::is_ascii_uppercase) && has(text, u8::is_ascii_lowercase);
    let is_random_run = |run: &str| {
        let changes =
            run.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        let has_digit = has(run, u8::is_ascii_digit);
        run.len() >= 24
            || run.len() >= 16
                && (has_digit || is_mixed(run) && run.matches(char::is_uppercase).count() * 4 > run.len())
            || run.len() >= 8 && changes.count() >= 4
    };
    let is_uuid = piece.split('/').any(|part| part.split('-').map(str::len).eq([8, 4, 4, 4, 12]));
    let is_like_password = is_mixed(piece)
        && has(piece, u8::is_ascii_digit)
        && !piece.starts_with('-')
        && !piece.contains('.')
        && piece.len() >= if piece.contains('/') { 30 } else { 8 };
    is_uuid
        || is_like_password
        || has_prefix(piece)
        || piece.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random_run)
}

/// Where a URL or a `user:password@host` leads, without its login and its query.
pub fn address(value: &str) -> Option<&str> {
    let rest = value.split_once("://").map(|(_, rest)| rest).or(has_login(value).then_some(value))?;
    let place = rest.split(['?', '#']).next().unwrap_or(rest);
    Some(place.rsplit_once('@').map_or(place, |(_, place)| place))
}

/// Enough to tell whether a value has changed, and too little to give it back.
pub fn digest(salt: &str, value: impl AsRef<[u8]>) -> String {
    let hash = Sha256::new().chain_update(salt).chain_update(value).finalize();
    hash[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(entry: &str) -> bool {
        entry.split_once('=').is_some_and(|(name, value)| is_secret(name, value))
    }

    #[test]
    fn a_secret_is_known_by_its_name_or_by_its_looks() {
        for entry in [
            "ANTHROPIC_API_KEY=plain",
            "PGPASSWORD=1234",
            "npm_config__authToken=x",
            "GH_PAT=x",
            "ANTHROPIC_CUSTOM_HEADERS=a: b",
            "DATABASE_URL=postgres://app:hunter@db/app",
            "DB=app:hunter@tcp(db)/app",
            "REMOTE=https://hunter@example.com/repo",
            "FEED=https://example.com/?api_key=hunter",
            "HOOK=https://example.com/services/T024BE7LD/x9Yq2LmN4pR7sT1v",
            "CONNECTION=Server=db;Pwd=hunter",
            r#"SETTINGS={"apiKey": "hunter"}"#,
            "OPTIONS=--token hunter",
            "A=sk-made-up-word",
            "A=0123456789abcdef",
            "A=a8f3k2m9x1",
            "A=Tr0ub4dor&3",
            "A=123e4567-e89b-12d3-a456-426614174000",
            "A=/Jalr/Utn+EMI/K7MDENG/bPx/fiCYEXAMPLE/EY",
            "A=-----BEGIN x",
            "LDAP_BINDPW=hunter",
            "DB_PSWD=hunter",
            "CURL_OPTS=-u admin:hunter",
            "MYSQL_OPTS=-uroot -phunter",
            "ES_USER=elastic:hunter",
            "ORACLE=scott/hunter@db",
            "MY_PROJECT=sk-made-up-word",
            "DEPLOY_ENV=0123456789abcdef0123456789abcdef",
            "AWS_ACCESS_KEY_ID=plain",
        ] {
            assert!(judge(entry), "{entry}");
        }
    }

    #[test]
    fn what_an_agent_needs_of_its_project_is_no_secret() {
        let folder = tempfile::Builder::new().prefix("0a1b2c3d4e5f6a7b8c9d").tempdir().unwrap();
        let folder = folder.path().display();
        for entry in [
            "PATH=/nix/store/9krlzvny65gdc8s7kpb6lkx8cd02c25b-gone/bin:bin",
            &format!("CFLAGS=-isystem {folder}/include -L{folder}/lib -O2"),
            &format!("GOOGLE_APPLICATION_CREDENTIALS={folder}"),
            "ANTHROPIC_BASE_URL=http://127.0.0.1:39701",
            "ANTHROPIC_MODEL=claude-opus-4-5-20251101",
            "DATABASE_URL=postgres://localhost:5432/app",
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS=32000",
            "CLAUDE_CODE_SKIP_BEDROCK_AUTH=1",
            "CLAUDE_CODE_SHELL_PREFIX=firejail --quiet",
            "GIT_AUTHOR_EMAIL=me@example.com",
            "LANG=en_US.UTF-8",
            "LS_COLORS=di=01;34:*.key=00:*.tar=01;31",
            "JAVA_OPTS=-Xmx2048m",
            "OPENAI_API_KEY=",
            "AWS_PROFILE=ReadOnlyAccess-123456789012",
            "PGDATABASE=ShopDev2",
            "GOOGLE_CLOUD_PROJECT=shop-dev-4f8a2c1b",
            "ARM_SUBSCRIPTION_ID=123e4567-e89b-12d3-a456-426614174000",
            "ANTHROPIC_MODEL=MiniMax-M2",
            "AUTH_MODE=mock",
            "RUST_LOG=auth=debug",
            "JAVA_TOOL_OPTIONS=-XX:+UseContainerSupport",
        ] {
            assert!(!judge(entry), "{entry}");
        }
    }

    #[test]
    fn an_address_is_without_its_login_and_its_query() {
        assert_eq!(address("postgres://app:p@ss@db:5/app?password=x"), Some("db:5/app"));
        assert_eq!([address("app:x@db/app"), address("hunter")], [Some("db/app"), None]);
    }
}
