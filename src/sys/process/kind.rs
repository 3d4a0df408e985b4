//! What sort of program a command line runs. A name may spare a process; it never condemns one.

const SHELLS: &[&str] = &[
    "sh", "bash", "dash", "ash", "zsh", "fish", "ksh", "mksh", "csh", "tcsh", "nu", "elvish", "xonsh", "pwsh",
];
const WRAPPERS: &[&str] = &[
    "env",
    "timeout",
    "nice",
    "nohup",
    "setsid",
    "time",
    "stdbuf",
    "flock",
    "caffeinate",
    "npm",
    "npx",
    "pnpm",
    "bunx",
];
const INTERPRETERS: &[&str] = &["node", "nodejs", "bun", "deno", "python", "perl", "ruby"];
const EDITORS: &[&str] = &[
    "vi",
    "vim",
    "view",
    "vimdiff",
    "nvim",
    "gvim",
    "mvim",
    "nano",
    "pico",
    "emacs",
    "emacsclient",
    "hx",
    "helix",
    "kak",
    "micro",
    "joe",
    "mg",
    "code",
    "code-insiders",
    "codium",
    "cursor",
    "zed",
    "subl",
    "sublime_text",
    "gedit",
    "kate",
    "idea",
];
const KEY_AGENTS: &[&str] =
    &["ssh-agent", "gpg-agent", "dirmngr", "scdaemon", "keyboxd", "gnome-keyring-daemon"];
const BROWSERS: &[&str] =
    &["firefox", "firefox-esr", "firefox-bin", "chrome", "chromium", "google-chrome", "brave"];

fn basename(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path).trim_start_matches('-');
    name.strip_suffix(".exe").unwrap_or(name)
}

/// The name that the process was started under, without a login shell's dash.
pub fn program(argv: &[String]) -> &str {
    argv.first().map_or("", |first| basename(first))
}

pub fn is_interpreter(path: &str) -> bool {
    let bare = basename(path).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    INTERPRETERS.iter().any(|name| name.eq_ignore_ascii_case(bare))
}

/// What follows the program, or the script that it runs.
pub fn arguments(argv: &[String]) -> &[String] {
    let script = script_path(argv);
    argv.iter().position(|word| word == script).map_or(&[], |at| &argv[at + 1..])
}

/// The script that an interpreter runs, else the program itself, as a path.
pub fn script_path(argv: &[String]) -> &str {
    let interprets = is_interpreter(program(argv));
    let script = argv.iter().skip(1).find(|arg| interprets && !arg.starts_with('-'));
    script.or(argv.first()).map_or("", String::as_str)
}

pub fn script(argv: &[String]) -> &str {
    basename(script_path(argv))
}

pub fn is_shell(argv: &[String]) -> bool {
    SHELLS.contains(&program(argv))
}

/// The name of the file that a shell runs.
pub fn shell_script(argv: &[String]) -> Option<&str> {
    let runs_file = is_shell(argv) && !is_wrapper(argv) && !is_interactive_shell(argv);
    argv.iter().skip(1).find(|word| runs_file && !word.starts_with('-')).map(|path| basename(path))
}

/// A shell that runs a `-c` string, or a program that only starts another.
pub fn is_wrapper(argv: &[String]) -> bool {
    let is_dash_c = |arg: &String| arg.starts_with('-') && !arg.starts_with("--") && arg.contains('c');
    // npm rewrites its command line into one string.
    let is_npm = argv.first().is_some_and(|first| first.starts_with("npm "));
    is_npm || WRAPPERS.contains(&script(argv)) || is_shell(argv) && argv[1..].iter().any(is_dash_c)
}

/// A shell that takes its commands from a person.
pub fn is_interactive_shell(argv: &[String]) -> bool {
    let takes_value = |arg: &str| matches!(arg, "--rcfile" | "--init-file" | "-o" | "-O");
    is_shell(argv)
        && !is_wrapper(argv)
        && argv.windows(2).all(|w| w[1].starts_with('-') || takes_value(&w[0]))
}

pub fn is_editor(argv: &[String]) -> bool {
    // `vim.basic`, `emacs-29.4`.
    let name = script(argv).to_lowercase();
    EDITORS.contains(&name.as_str()) || name.starts_with("vim.") || name.starts_with("emacs-")
}

/// Whether a browser with this command line is run by a program, and not by a person.
pub fn is_driven(argv: &[String]) -> bool {
    let flags = ["-headless", "--remote-debugging", "-marionette", "--enable-automation", "-juggler-pipe"];
    argv.iter().any(|arg| flags.iter().any(|flag| arg.contains(flag)))
}

/// Why a stop must leave this process running, whoever started it.
pub fn shared(name: &str, argv: &[String], spare: &[String]) -> Option<&'static str> {
    let names = [name, program(argv), script(argv)];
    let is = |wanted: &str| names.contains(&wanted);
    let has = |test: fn(&str) -> bool| argv.iter().skip(1).any(|arg| test(arg));
    let is_master = |arg: &str| {
        arg.to_lowercase().contains("controlmaster")
            || arg
                .strip_prefix('-')
                .is_some_and(|flags| flags.contains('M') && flags.chars().all(char::is_alphabetic))
    };
    if spare.iter().any(|wanted| is(wanted)) {
        Some("listed in `spare`")
    } else if name.starts_with("tmux") && name != "tmux: client" || is("tmux") || is("SCREEN") {
        Some("a terminal multiplexer")
    } else if KEY_AGENTS.iter().any(|agent| is(agent)) {
        Some("a key agent")
    } else if argv.iter().any(|arg| arg.ends_with("[mux]")) || is("ssh") && has(is_master) {
        Some("an ssh master")
    } else if is_editor(argv) || EDITORS.contains(&name) {
        Some("an editor")
    } else if BROWSERS.iter().any(|browser| is(browser)) && !is_driven(argv) {
        Some("a browser")
    } else if is("supervise") && argv.get(1).is_some_and(|command| command == "watch") {
        Some("a supervise watcher")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(String::from).collect()
    }

    #[test]
    fn only_a_shell_without_a_script_is_interactive() {
        for line in ["-bash", "/bin/zsh -il", "bash --norc -i", "bash --rcfile x"] {
            assert!(is_interactive_shell(&words(line)), "{line}");
        }
        for line in ["sh -c x", "bash -lc x", "bash run.sh", "cat"] {
            assert!(!is_interactive_shell(&words(line)), "{line}");
        }
    }

    #[test]
    fn shared_things_are_told_from_their_ordinary_twins() {
        let why = |line: &str| shared("x", &words(line), &["redis-server".into()]);
        for line in [
            "ssh -fNM host",
            "ssh: /tmp/cm [mux]",
            "/usr/bin/gpg-agent",
            "vim.basic a",
            "redis-server",
            "firefox",
            "tmux new",
            "SCREEN -S work",
            "supervise watch",
        ] {
            assert!(why(line).is_some(), "{line}");
        }
        for name in ["tmux: server", "nvim"] {
            assert!(shared(name, &[], &[]).is_some(), "{name}");
        }
        for line in
            ["ssh host make", "node vim-server.js", "chromium --headless", "grep vim", "supervise hook"]
        {
            assert_eq!(why(line), None, "{line}");
        }
    }
}
