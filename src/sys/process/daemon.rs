//! Programs that one terminal starts and the whole of a user's desktop then relies on.

use super::kind;

/// Per-user daemons, each with the arguments that tell the daemon from its command-line client.
const DAEMONS: &[(&str, &[&str])] = &[
    ("adb", &["fork-server", "server"]),
    ("atuin", &["daemon"]),
    ("bazel", &[]),
    ("buck2", &["daemon"]),
    ("colima", &["daemon"]),
    ("conmon", &[]),
    ("containerd", &[]),
    ("dbus-daemon", &["--session"]),
    ("dbus-launch", &[]),
    ("dockerd", &[]),
    ("eslint_d", &[]),
    ("gradle", &[]),
    ("gvproxy", &[]),
    ("limactl", &["hostagent"]),
    ("mutagen", &["daemon"]),
    ("mvnd", &[]),
    ("ollama", &["serve"]),
    ("op", &["daemon"]),
    ("pipewire", &[]),
    ("podman", &["service"]),
    ("prettierd", &[]),
    ("pueued", &[]),
    ("pulseaudio", &[]),
    ("rootlesskit", &[]),
    ("sccache", &[]),
    ("syncthing", &[]),
    ("tailscaled", &[]),
    ("vfkit", &[]),
    ("watchman", &["--foreground"]),
    ("wezterm-mux-server", &[]),
    ("zellij", &["--server"]),
    ("abduco", &[]),
    ("dtach", &[]),
    ("mosh-server", &[]),
    // These hold what the user has copied.
    ("wl-copy", &[]),
    ("xclip", &[]),
    ("xsel", &[]),
];

/// Daemons that run under Java or git, by how one of their arguments ends.
const HOSTED: &[&str] = &[
    "GradleDaemon",
    "KotlinCompileDaemon",
    "MavenDaemon",
    "BloopServer",
    "/A-server.jar",
    "credential-cache--daemon",
    "fsmonitor--daemon",
];

/// A client that shares its daemon's name counts only once it has `detached` from what started it.
pub fn is_well_known(name: &str, argv: &[String], detached: bool) -> bool {
    let title = argv.first().map_or("", String::as_str);
    let names = [name, kind::program(argv), kind::script(argv)];
    let is_listed = |(daemon, words): &(&str, &[&str])| {
        names.contains(daemon) && (detached || argv.iter().skip(1).any(|arg| words.contains(&arg.as_str())))
    };
    let is_host = names.iter().any(|name| matches!(*name, "java" | "git") || name.starts_with("git-"));
    let is_hosted = |arg: &String| HOSTED.iter().any(|end| arg.ends_with(end));
    DAEMONS.iter().any(is_listed)
        || (is_host || detached && !kind::is_shell(argv)) && argv.iter().any(is_hosted)
        || title.starts_with("PM2 ") && title.contains("God Daemon")
}

/// Whether the program at `path` is a macOS desktop app, or a helper inside one.
/// Framework Pythons, driven browsers and a project's own Electron also live in bundles.
pub fn is_desktop_app(path: &str, argv: &[String]) -> bool {
    let is_bundled = [".app/Contents/MacOS/", ".app/Contents/Frameworks/"].iter().any(|p| path.contains(p));
    let is_tool = ["/Python.app/", "/node_modules/", "/ms-playwright/", "/puppeteer/", " for Testing.app/"]
        .iter()
        .any(|part| path.contains(part));
    is_bundled && !is_tool && !kind::is_driven(argv)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split('|').map(String::from).collect()
    }

    #[test]
    fn a_daemon_is_told_from_its_client() {
        for line in [
            "adb|-L|tcp:5037|fork-server|server",
            "/usr/bin/java|-cp|x.jar|org.gradle.launcher.daemon.bootstrap.GradleDaemon|8.5",
            "ollama|serve",
            "zellij|--server|/run/zellij/x",
            "PM2 v6.0.8: God Daemon (/home/a/.pm2)",
        ] {
            assert!(is_well_known("x", &words(line), false), "{line}");
        }
        for line in ["adb|logcat", "ollama|run|llama3", "gradle|build", "grep|GradleDaemon", "node|server.js"]
        {
            assert!(!is_well_known("x", &words(line), false), "{line}");
        }
        assert!(is_well_known("watchman", &[], true) && !is_well_known("node", &words("node|dev.js"), true));
    }

    #[test]
    fn a_desktop_app_is_told_from_the_tools_that_live_in_bundles() {
        let is_app = |line: &str| is_desktop_app(&words(line)[0], &words(line));
        let chrome = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";
        assert!(is_app(chrome) && is_app("/Applications/Docker.app/Contents/MacOS/com.docker.backend"));
        for line in [
            &format!("{chrome}|--remote-debugging-pipe"),
            "/Library/Frameworks/Python.framework/Versions/3.12/Resources/Python.app/Contents/MacOS/Python|a.py",
            "/p/node_modules/electron/dist/Electron.app/Contents/MacOS/Electron|.",
            "/Applications/Xcode.app/Contents/Developer/usr/bin/make",
        ] {
            assert!(!is_app(line), "{line}");
        }
    }
}
