//! A world's private tmux servers and their panes.

use super::*;

/// Shell text that runs these commands the first time it is reached in a world, and fails every time after.
pub fn once(commands: &str) -> String {
    format!("mkdir ~/once 2>/dev/null && {{ {commands}; }}")
}

impl World {
    /// Returns its bystander.
    pub fn start_server(&self, name: &str) -> String {
        self.tmux_on(
            name,
            &[
                "-f",
                "/dev/null",
                "new-session",
                "-dP",
                "-F#{pane_id}",
                "-s",
                "main",
                "-x120",
                "-y40",
                &self.recorder(),
            ],
        )
    }

    pub fn tmux(&self, args: &[&str]) -> String {
        self.tmux_on("default", args)
    }

    pub fn tmux_on(&self, server: &str, args: &[&str]) -> String {
        feed(self.command("tmux").args(["-u", "-L", server]).args(args), b"").stdout.trim_end().into()
    }

    pub fn socket(&self, server: &str) -> PathBuf {
        self.path(&format!("tmux-{}/{server}", rustix::process::getuid().as_raw()))
    }

    pub fn server_pid(&self) -> u32 {
        self.own(self.tmux(&["display", "-p", "#{pid}"]).parse().unwrap())
    }

    /// Opens a window, and returns its pane.
    pub fn pane(&self, command: &str) -> String {
        self.tmux(&["new-window", "-dP", "-F#{pane_id}", "-t", "main:", command])
    }

    /// Opens a window with an interactive shell that is ready for a command.
    pub fn shell(&self) -> String {
        let pane = self.pane("PS1='ready> ' exec bash --norc -i");
        self.sees(&pane, "ready>");
        pane
    }

    pub fn type_line(&self, pane: &str, line: &str) {
        self.tmux(&["send-keys", "-t", pane, "-l", line, ";", "send-keys", "-t", pane, "Enter"]);
    }

    pub fn format(&self, pane: &str, format: &str) -> String {
        self.tmux(&["list-panes", "-a", "-f", &format!("#{{==:#{{pane_id}},{pane}}}"), "-F", format])
    }

    pub fn has_pane(&self, pane: &str) -> bool {
        !self.format(pane, "x").is_empty()
    }

    pub fn screen(&self, pane: &str) -> String {
        self.tmux(&["capture-pane", "-p", "-t", pane])
    }

    #[track_caller]
    pub fn sees(&self, pane: &str, text: &str) {
        eventually(&format!("{pane} shows {text:?}"), || self.screen(pane).contains(text));
    }

    /// Attaches a terminal to the session `main`: a pane of another server, whose screen can be read.
    pub fn attach(&self) {
        let attach = "env -u TMUX tmux -u -L default attach -t main";
        self.tmux_on("terminal", &["-f", "/dev/null", "new-session", "-d", "-x200", "-y41", attach]);
        // tmux 3.2a gives a detached session 80 columns, whatever it is asked for.
        self.tmux_on("terminal", &["resize-window", "-x200", "-y41"]);
        eventually("a terminal attaches", || !self.tmux(&["list-clients"]).is_empty());
    }

    /// Writes a tmux that first runs these shell commands if its arguments match `pattern`.
    pub fn write_tmux_wrapper(&self, file: &str, pattern: &str, commands: &str) {
        let tmux = find_program("tmux").display().to_string();
        self.script(
            file,
            &format!("tmux={tmux}; case \"$*\" in {pattern}) {commands};; esac; exec $tmux \"$@\""),
        );
    }

    /// Runs these shell commands before each tmux call whose arguments match `pattern`.
    pub fn before_tmux(&self, pattern: &str, commands: &str) {
        self.write_tmux_wrapper("wrapper", pattern, commands);
        std::fs::rename(self.path("wrapper"), self.path("bin/tmux")).unwrap();
    }

    /// Runs these shell commands just before tmux gets a script that holds `text`. In them, `$tmux` is the real one.
    pub fn before_tmux_script(&self, text: &str, commands: &str) {
        let race = format!(
            "lines=$(cat); case $lines in *'{text}'*) {commands};; esac; printf '%s\\n' \"$lines\" | $tmux \"$@\""
        );
        self.before_tmux("*source-file*", &format!("{race}; exit"));
    }
}
