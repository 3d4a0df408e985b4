//! Taking what may be a secret out of a command that others will see.

use super::secrets::{is_secret_name, looks_secret};

const DOTS: &str = "•••";
/// The word after one of these is a credential.
const SCHEMES: [&str; 6] = ["bearer", "basic", "apikey", "digest", "-u", "--user"];
/// These stand between a secret's name and its value.
const LINKS: [&str; 6] = ["", "\\", "=", ":", "--body", "--value"];

/// Whether the next word is the value of a secret that this one names.
fn announces(word: &str) -> bool {
    let name = word.trim_end_matches([':', '=']);
    let is_name = word.starts_with('-') || name != word || word.contains('_') || word == word.to_uppercase();
    SCHEMES.contains(&word.to_lowercase().as_str())
        || matches!(word, "token" | "Token" | "password")
        || is_name && !name.contains(['=', '/', '.']) && !name.ends_with("stdin") && is_secret_name(name)
}

/// The flags that take a password in the program that this command runs.
fn password_flags(text: &str) -> &'static [&'static str] {
    let runs = |programs: &[&str]| programs.iter().any(|program| text.contains(program));
    if runs(&["redis"]) {
        &["-a"]
    } else if runs(&["mysql", "mariadb", "mongo", "sshpass", "sqlcmd", "login", "7z", "zip"]) {
        &["-p", "-P"]
    } else {
        &[]
    }
}

/// The text with dots in the place of each word that may be a secret, or that follows a secret's name.
pub fn mask(text: &str) -> String {
    let flags = password_flags(text);
    let is_piped = ["-stdin", "--with-token", "sudo -S"].iter().any(|sign| text.contains(sign));
    // `quote` is the one that is open, and `hides_rest` says that all up to its end is secret.
    let (mut shown, mut is_due, mut quote, mut hides_rest) = (Vec::new(), false, None::<char>, false);
    for word in text.split(' ') {
        let plain = word.trim_matches(|c| "\"'`()…".contains(c));
        let is_label =
            announces(plain) || flags.contains(&plain) || is_piped && matches!(plain, "echo" | "printf");
        let is_link = LINKS.contains(&plain);
        let is_attached = flags.iter().any(|flag| plain.len() > flag.len() && plain.starts_with(flag));
        let is_hidden = hides_rest || is_due && !is_link && !is_label || is_attached || looks_secret(plain);
        for c in word.chars().filter(|c| "\"'".contains(*c)) {
            quote = if quote == Some(c) { None } else { quote.or(Some(c)) };
        }
        hides_rest = quote.is_some() && (is_hidden || is_label && plain.ends_with(':'));
        is_due = is_label && !(is_hidden && quote.is_none() && word != plain) || is_due && is_link;
        shown.push(if is_hidden { DOTS } else { word });
    }
    shown.dedup_by(|a, b| *a == DOTS && a == b);
    shown.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_masked_where_it_may_hold_a_secret_and_nowhere_else() {
        for command in [
            "curl -H 'Authorization: Bearer hunter' -H \"authorization: Other hunter\" -H Authorization: BEARER hunter",
            "curl -H \"X-Api-Key:hunter\" -u me:hunter 'https://example.com/?token=hunter' -H 'Cookie: a=b; c=hunter'",
            "PGPASSWORD='a hunter b' psql postgres://me:hunter@db -c \"ALTER ROLE me WITH PASSWORD 'hunter'\"",
            "mysql -uroot -phunter; deploy --password \"my hunter\" --token=hunter --secret \\  hunter; sshpass -p hunter",
            "aws configure set aws_secret_access_key hunter; API_KEY = 'hunter'; secret set DB_PASSWORD --body hunter",
            "echo hunter | docker login --password-stdin",
            "echo sk-hunter-made-up ghp_hunter0123456789…",
        ] {
            assert!(!mask(command).contains("hunter"), "{}", mask(command));
        }
        assert_eq!(mask("Bash: deploy --token abc now"), "Bash: deploy --token ••• now");
        for plain in [
            "Bash: git commit -a -m x && mkdir -p a && find . -print",
            "Edit: src/auth/keys.rs",
            "Which key to use?",
        ] {
            assert_eq!(mask(plain), plain);
        }
    }
}
