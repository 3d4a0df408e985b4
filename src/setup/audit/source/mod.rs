//! One script on disk: its language, and its code without the comments.

mod code;
mod evidence;
mod shape;
pub mod shell;
mod uses;

use std::path::{Path, PathBuf};

pub use evidence::Relations;
pub use uses::{inline_script, run_by};

use super::files::FolderRoles;
use crate::sys::{store, text};
use code::{Comments, ScriptCode};

/// No hook that a person wrote is this long.
const MAX_SCRIPT_SIZE: u64 = 512 << 10;

enum Body {
    Shell(Vec<shell::ShellCommand>),
    JavaScript(ScriptCode),
    /// Ruby and Perl are read the same way.
    Python(ScriptCode),
}

pub struct ScriptSource {
    /// Where it was found.
    pub path: PathBuf,
    /// The same, with links resolved.
    pub real: PathBuf,
    place: FolderRoles,
    /// The comment that it opens with.
    header: String,
    body: Body,
}

/// The first line of a script, if that names its interpreter.
pub fn shebang(text: &str) -> Option<&str> {
    text.strip_prefix("#!")?.split('\n').next()
}

pub fn has_script_extension(path: &Path) -> bool {
    language_of(path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()).is_some()
}

/// By an extension, or by the name of an interpreter.
fn language_of(word: &str) -> Option<fn(&str) -> Body> {
    match word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "sh" | "bash" | "zsh" | "dash" | "ksh" => Some(|text| Body::Shell(shell::commands(text))),
        "js" | "mjs" | "cjs" | "ts" | "mts" | "cts" | "tsx" | "node" | "bun" | "deno" | "ts-node" | "zx" => {
            Some(|text| Body::JavaScript(ScriptCode::read(text, Comments::Slashes)))
        }
        "py" | "python" | "uv" | "rb" | "ruby" | "pl" | "perl" => {
            Some(|text| Body::Python(ScriptCode::read(text, Comments::Hash)))
        }
        _ => None,
    }
}

/// Whether this program runs the script that it is given.
pub fn is_interpreter(program: &str) -> bool {
    language_of(program).is_some() || matches!(program, "." | "source" | "npx" | "bunx")
}

impl ScriptSource {
    /// `None` for whatever is no script: data, a binary, a backup, something huge.
    pub fn read(path: PathBuf, real: PathBuf, place: FolderRoles) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let by_extension = name.rsplit_once('.').map(|(_, extension)| language_of(extension));
        if by_extension.is_some_and(|language| language.is_none())
            || name.ends_with('~')
            || name.ends_with(".d.ts")
        {
            return None;
        }
        let bytes = store::read_plain(&real, MAX_SCRIPT_SIZE).ok()?;
        let text = text::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned());
        let by_shebang = || shebang(&text)?.split(['/', ' ', '\r']).find_map(language_of);
        let body = by_extension.flatten().or_else(by_shebang).filter(|_| !text.contains('\0'))?(&text);
        Some(Self { path, real, place, header: code::header(&text), body })
    }
}
