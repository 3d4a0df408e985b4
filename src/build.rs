//! The hook runs before and after every tool call, and most of its time is the system loading it.

fn main() {
    // A position-independent binary is relocated at each start, the web and MCP servers' tables and all.
    let is = |key: &str, value: &str| std::env::var(key).is_ok_and(|actual| actual == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=src/build.rs");
}
