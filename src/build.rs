//! The hook runs before and after every tool call, and most of its time is the system loading it.

use std::env;
use std::process::Command;

fn main() {
    let is = |key: &str, value: &str| env::var(key).is_ok_and(|actual| actual == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        // A position-independent binary is relocated at each start, the web and MCP servers' tables and all.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder built in, libgcc_s need not be loaded at each start.
        if linker_has("libgcc_eh.a") {
            println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
        }
    }
    println!("cargo::rerun-if-changed=src/build.rs");
}

/// A compiler driver prints the whole path of a library that it has, and only the name of one that it lacks.
fn linker_has(library: &str) -> bool {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or("cc".into());
    let answer = Command::new(linker).arg(format!("-print-file-name={library}")).output();
    answer.is_ok_and(|answer| answer.stdout.starts_with(b"/"))
}
