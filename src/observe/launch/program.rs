//! Which program a process runs, whatever alias or script led to it, and with which environment.

use std::path::{Path, PathBuf};

use crate::clients::{self, Client};
use crate::model::environment::Environment;
use crate::model::record::Invocation;
use crate::sys::process::{self, Env, Info, kind};
use crate::sys::store;

/// A program that sets its own title leaves padding in place of its arguments, and no longer names its interpreter.
pub fn is_overwritten(command: &[String], info: &Info) -> bool {
    let is_padded = command.len() > 1 && command[1..].iter().all(String::is_empty);
    let is_interpreted =
        process::executable(info.pid).is_some_and(|path| kind::is_interpreter(&path.to_string_lossy()));
    is_padded || is_interpreted && !kind::is_interpreter(kind::program(command))
}

pub fn of_client(client: &dyn Client, info: &Info, salt: &str) -> Invocation {
    let command = process::command_line(info.pid);
    if is_overwritten(&command, info) {
        let env = Env::read(info.pid);
        let program = env.as_ref().and_then(|env| hidden_script(client, env));
        return Invocation {
            program,
            environment: env.map(|env| stored(&env, salt)),
            ..Invocation::default()
        };
    }
    let mut invocation = of_words(info, &command[..command.len() - kind::arguments(&command).len()], salt);
    // A client may change its folder, and is started again in the new one.
    if let Some((script, began_in)) = invocation.words.last_mut().zip(Env::of(info.pid).path("PWD")) {
        *script = Some(began_in.join(&*script))
            .filter(|path| path.exists())
            .map_or(script.clone(), |path| path.to_string_lossy().into_owned());
    }
    invocation
}

/// For a process whose command line begins with `words`.
pub fn of_words(info: &Info, words: &[String], salt: &str) -> Invocation {
    let env = Env::read(info.pid);
    let first = words.first().map_or("", String::as_str);
    Invocation {
        program: file_of(info, first, &env.clone().unwrap_or_default()),
        words: words.iter().skip(1).cloned().collect(),
        environment: env.map(|env| stored(&env, salt)),
        wrapping: None,
    }
}

fn stored(env: &Env, salt: &str) -> Environment {
    let is_own = |name: &str| {
        !process::is_of_pane(name)
            && !process::is_of_login(name)
            && !clients::SESSION_VARIABLES.contains(&name)
    };
    Environment::new(&env.only(is_own), salt)
}

/// The path by which it was called, since an update moves such a link on, and deletes what it led to.
fn file_of(info: &Info, first_word: &str, env: &Env) -> Option<PathBuf> {
    let running = process::executable(info.pid)?;
    let called = if first_word.contains('/') { vec![first_word.into()] } else { env.programs(first_word) };
    let called: Vec<PathBuf> = called.into_iter().filter(|path| path.is_absolute()).collect();
    let same = called.iter().find(|path| path.canonicalize().is_ok_and(|file| file == running));
    // After an update under a running client, the path by which it was called is all that is left.
    let updated = || called.iter().find(|path| !running.exists() && script_text(path).is_none());
    let file = same.or_else(updated).cloned().unwrap_or(running);
    file.to_str().is_some().then_some(file)
}

/// The program of a client that has overwritten its command line. A shell leaves what it last ran in `_`.
fn hidden_script(client: &dyn Client, env: &Env) -> Option<PathBuf> {
    let is_client = |path: &PathBuf| {
        let file = path.canonicalize().unwrap_or_default();
        [path, &file].iter().any(|path| client.runs_as(&[path.to_string_lossy().into_owned()]))
    };
    let candidates = env.path("_").filter(is_client).into_iter().chain(env.programs(client.program()));
    candidates
        .filter(|path| path.is_absolute())
        .find(|path| script_text(path).is_none_or(|text| !sets_mode(&text)))
}

/// The text of a shell script.
pub fn script_text(path: &Path) -> Option<String> {
    let text = String::from_utf8(store::read_plain(path, 1 << 20).ok()?).ok()?;
    let mut interpreter = text.lines().next()?.strip_prefix("#!")?.split_whitespace();
    interpreter.any(|word| kind::is_shell(&[word.into()])).then_some(text)
}

/// True if a script may give its client a permission mode, which would then replace the one that we give it.
pub fn sets_mode(script: &str) -> bool {
    ["-permission", "--yolo", "--approval-mode", "--allow-all"].iter().any(|flag| script.contains(flag))
}
