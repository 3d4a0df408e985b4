//! Teams and solo agents among bystanders, while all goes wrong. After each round the seven promises must hold.
//!
//! `CHAOS_ROUNDS=1000` runs long, and `CHAOS_SEED=N` begins at the round that a failure names.

mod promises;
mod round;
mod steps;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::support::*;
use round::Round;

#[test]
fn the_promises_hold() {
    let number = |name, usual: u64| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (next, rounds) = (AtomicU64::new(number("CHAOS_SEED", 0)), number("CHAOS_ROUNDS", 12));
    let end = next.load(Ordering::Relaxed) + rounds;
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    let releases = &["old", "new"].map(|name| copy_of_binary(folder.path().join(name)));
    let fails =
        |seed: &u64| std::thread::scope(|scope| scope.spawn(|| play(*seed, releases)).join().is_err());
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        seeds.take_while(|&seed| seed < end).filter(fails).collect::<Vec<_>>()
    };
    let failed = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(work)).map(|worker| worker.join().unwrap()).concat()
    });
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

/// Made by another process: a file that one of our threads holds open cannot be run.
fn copy_of_binary(path: PathBuf) -> PathBuf {
    feed(Command::new("cp").arg(binary()).arg(&path), b"").ok();
    path
}

fn install(w: &World, release: &Path) {
    let _ = std::fs::remove_file(w.path("staged"));
    std::fs::hard_link(release, w.path("staged")).unwrap();
    std::fs::rename(w.path("staged"), w.path("bin/supervise")).unwrap();
}

fn play(seed: u64, [old, new]: &[PathBuf; 2]) {
    let w = &World::with_config("[teams]\norphan_grace = '50ms'\n[alerts]\nsound = false\ndesktop = false");
    install(w, old);
    let mut round = Round::begin(w, seed, new);
    for _ in 0..round.rng.usize(5..11) {
        round.disturb();
    }
    round.check();
}
