//! The hook runs before and after every tool call, and most of its time is the system loading it.

fn main() {
    // A position-independent binary is relocated at each start, the web and MCP servers' tables and all.
    let is = |key: &str, value: &str| std::env::var(key).is_ok_and(|actual| actual == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder linked in, libc is the only library left to load.
        let found = std::process::Command::new("cc").arg("-print-file-name=libgcc_eh.a").output();
        let is_native = std::env::var("HOST") == std::env::var("TARGET");
        if is_native && found.is_ok_and(|found| found.stdout.starts_with(b"/")) {
            println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}
