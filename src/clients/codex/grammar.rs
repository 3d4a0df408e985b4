//! How its command line is read.

use crate::clients::flags::Grammar;
use crate::sys::process::{self, ProcessId, kind};

pub const GRAMMAR: Grammar = Grammar {
    nothing: "--all --approve-for-me --cloud --dangerously-bypass-approvals-and-sandbox \
        --dangerously-bypass-hook-trust --full-auto --include-non-interactive --last --no-alt-screen --no-daemon \
        --oss --search --strict-config --worktree --yolo",
    one: "--add-dir -a --ask-for-approval -C --cd -c --config --disable --enable --env --local-provider -m \
        --model -p --profile --remote --remote-auth-token-env -s --sandbox",
    optional: "",
    many: "-i --image",
};

/// `Some` if this process was started to resume a thread, with the thread if its command line names one.
pub fn resumed_thread(process: &ProcessId) -> Option<Option<String>> {
    match &GRAMMAR.parse(kind::arguments(&process::argv(process.pid))).ok()?.operands[..] {
        [command, rest @ ..] if command == "resume" => Some(rest.first().cloned()),
        _ => None,
    }
}
