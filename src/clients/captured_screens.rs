//! Tests of the readers on real screens: `capture-pane -e` files named `CLIENT/STATE-VERSION-…ansi`.

use std::path::{Path, PathBuf};

use super::{read_screen, stored};
use crate::model::activity::Activity;
use crate::model::screen::{Input, Screen};
use crate::sys::store;
use crate::sys::tmux::ansi;

/// Each screen's file, the state that its name gives, and what is read in it.
fn screens(folder: &Path) -> Vec<(PathBuf, String, Screen)> {
    let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
    let read = |file: PathBuf| {
        let client = stored(&name(file.parent().unwrap()));
        let screen = read_screen(client, None, &ansi::parse(&std::fs::read_to_string(&file).unwrap()));
        let state = name(&file).split('-').next().unwrap().to_owned();
        (file, state, screen)
    };
    store::list(folder).flat_map(|client| store::list(&client)).map(read).collect()
}

/// A screen that is too small to tell may be read as saying nothing.
fn is_not_misread(state: &str, screen: &Screen) -> bool {
    let is_at_rest = matches!(screen.activity, None | Some(Activity::Ready | Activity::Interrupted));
    match (state, &screen.activity) {
        ("busy", Some(activity)) => matches!(activity, Activity::Working | Activity::Background),
        // With `conversation` it says that one capture cannot tell, and must be compared with the next.
        ("busy", None) => {
            screen.input != Input::Empty || screen.mode.is_none() || screen.conversation.is_some()
        }
        ("ready", _) => is_at_rest && screen.input == Input::Empty,
        ("draft", _) => is_at_rest && matches!(screen.input, Input::Text(_)),
        ("permission", activity) => {
            activity.as_ref().is_some_and(Activity::is_waiting) && screen.input == Input::Absent
        }
        _ => panic!("{state} is no state"),
    }
}

#[test]
fn each_clients_own_screens_are_understood() {
    let all = screens("tests/screens".as_ref());
    assert_eq!(all.len(), 4 * store::list("tests/screens".as_ref()).count());
    assert!(!all.is_empty());
    for (file, state, screen) in all {
        assert!(is_not_misread(&state, &screen), "{}: {screen:?}", file.display());
        match &*state {
            "busy" => assert_eq!(screen.activity, Some(Activity::Working), "{}", file.display()),
            "draft" => assert_eq!(screen.input, Input::holding("a draft"), "{}", file.display()),
            _ => {}
        }
    }
}

#[test]
#[ignore = "it needs SUPERVISE_CAPTURES, a folder that tests/clients has filled"]
fn those_of_a_run_under_real_clients_are_not_misread() {
    let all = screens(std::env::var_os("SUPERVISE_CAPTURES").unwrap().as_ref());
    assert!(all.iter().any(|(.., screen)| *screen != Screen::default()));
    for (file, state, screen) in all {
        assert!(is_not_misread(&state, &screen), "{}: {screen:?}", file.display());
    }
}
