//! What macOS says of a process's arguments and open files, read without asking it, so that it is tested everywhere.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The size of `struct vnode_fdinfowithpath` in `<sys/proc_info.h>`, which ends with a path of 1,024 bytes.
pub const OPEN_FILE_SIZE: usize = 1200;
/// The kernel puts these for the loader right after the environment.
const FOR_LOADER: [&str; 4] = ["pfz=", "stack_guard=", "malloc_entropy=", "ptr_munge="];

#[derive(Debug, Default, PartialEq)]
pub struct Strings {
    pub arguments: Vec<String>,
    /// Empty for the system's own programs.
    pub environment: Vec<String>,
}

/// Reads the answer to `KERN_PROCARGS2`: a count, the program's path, padding, and then strings back to back.
///
/// Exactly that many are arguments, the empty ones too. A program that sets its title leaves more empty ones after them.
pub fn parse(bytes: &[u8]) -> Option<Strings> {
    let (count, rest) = bytes.split_first_chunk()?;
    let count = usize::try_from(i32::from_le_bytes(*count)).ok()?;
    let strings = rest.split(|&byte| byte == 0).skip(1).skip_while(|string| string.is_empty());
    let mut strings = strings.map(|string| String::from_utf8_lossy(string).into_owned());
    let arguments: Vec<String> = strings.by_ref().take(count).collect();
    let is_variable =
        |entry: &String| !entry.is_empty() && !FOR_LOADER.iter().any(|name| entry.starts_with(name));
    let environment = strings.skip_while(String::is_empty).take_while(is_variable).collect();
    (arguments.len() == count).then_some(Strings { arguments, environment })
}

/// Reads the answer to `PROC_PIDFDVNODEPATHINFO`.
pub fn open_file(bytes: &[u8; OPEN_FILE_SIZE]) -> Option<PathBuf> {
    let path = CStr::from_bytes_until_nul(&bytes[OPEN_FILE_SIZE - 1024..]).ok()?;
    (!path.is_empty()).then(|| OsStr::from_bytes(path.to_bytes()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(count: i32, strings: &str) -> Option<(String, String)> {
        let bytes = [&count.to_le_bytes(), &b"/opt/bin/claude\0\0\0\0"[..], strings.as_bytes()].concat();
        parse(&bytes).map(|read| (read.arguments.join("|"), read.environment.join("|")))
    }

    #[test]
    fn an_empty_argument_stays_and_no_variable_takes_its_place() {
        let read = read(4, "claude\0--tools\0\0-c\0KEY=secret\0A=1\0\0\0ptr_munge=1\0");
        assert_eq!(read.unwrap(), ("claude|--tools||-c".into(), "KEY=secret|A=1".into()));
    }

    #[test]
    fn a_title_that_has_replaced_the_arguments_does_not_make_arguments_of_variables() {
        let read = read(3, "claude\0\0\0\0\0\0\0\0KEY=secret\0pfz=0x1\0main_stack=2\0");
        assert_eq!(read.unwrap(), ("claude||".into(), "KEY=secret".into()));
    }

    #[test]
    fn an_answer_that_is_cut_short_or_withholds_the_environment_is_not_filled_in() {
        assert_eq!(read(2, "sleep\09\0").unwrap(), ("sleep|9".into(), String::new()));
        assert_eq!([read(5, "sleep\0"), read(-1, "sleep\0")], [None, None]);
        assert_eq!(parse(b"\x01"), None);
    }

    #[test]
    fn an_open_files_path_follows_its_two_structs() {
        // `proc_fileinfo` has 24 bytes, and `vnode_info` 152.
        let mut bytes = [0; OPEN_FILE_SIZE];
        bytes[..176].fill(b'x');
        assert_eq!(open_file(&bytes), None);
        bytes[176..182].copy_from_slice(b"/a/log");
        assert_eq!(open_file(&bytes), Some("/a/log".into()));
    }
}
