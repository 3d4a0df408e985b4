//! Teams and solo agents among bystanders, while all goes wrong. After each round the seven promises must hold.
//!
//! `CHAOS_ROUNDS=1000` runs long, `CHAOS_AT_ONCE=8` uses more of a machine, and
//! `CHAOS_SEED=N` begins at the round that a failure names.
//! If `CHAOS_EARLIER_RELEASE` names the binary of one, every fourth round begins under that.

mod promises;
mod round;
mod sleep;
mod steps;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use round::Round;

use crate::support::*;

struct Releases {
    earlier: Option<PathBuf>,
    current: PathBuf,
    /// A copy of the current one, which its watcher must take for an upgrade.
    next: PathBuf,
}

#[test]
fn the_promises_hold() {
    let number = |name, usual: u64| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (next, rounds) = (AtomicU64::new(number("CHAOS_SEED", 0)), number("CHAOS_ROUNDS", 12));
    let end = next.load(Ordering::Relaxed) + rounds;
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    let copy = |from: &Path, name| copy_of(from, folder.path().join(name));
    let releases = &Releases {
        earlier: std::env::var_os("CHAOS_EARLIER_RELEASE").map(|path| copy(path.as_ref(), "earlier")),
        current: copy(&binary(), "current"),
        next: copy(&binary(), "next"),
    };
    let fails =
        |seed: &u64| std::thread::scope(|scope| scope.spawn(|| play(*seed, releases)).join().is_err());
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        seeds.take_while(|&seed| seed < end).filter(fails).collect::<Vec<_>>()
    };
    let failed = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..number("CHAOS_AT_ONCE", 4)).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect::<Vec<_>>()
    });
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

/// Made by another process: a file that one of our threads holds open cannot be run.
fn copy_of(program: &Path, path: PathBuf) -> PathBuf {
    feed(Command::new("cp").arg(program).arg(&path), b"").ok();
    path
}

fn install(w: &World, release: &Path) {
    let _ = std::fs::remove_file(w.path("staged"));
    std::fs::hard_link(release, w.path("staged")).unwrap();
    std::fs::rename(w.path("staged"), w.path("bin/supervise")).unwrap();
}

fn play(seed: u64, releases: &Releases) {
    let w = &World::with_config("[teams]\norphan_grace = '50ms'\n[alerts]\nsound = false\ndesktop = false");
    let earlier = releases.earlier.as_ref().filter(|_| seed % 4 == 3);
    install(w, earlier.unwrap_or(&releases.current));
    let mut round = Round::begin(w, seed, &releases.next, earlier.is_some());
    if round.is_under_earlier_release {
        for _ in 0..round.rng.usize(1..5) {
            round.disturb();
        }
        round.upgrade(&releases.current);
        round.is_under_earlier_release = false;
        round.wake_watcher();
        [&round.secretary, &round.worker].into_iter().for_each(|solo| solo.check_id_is_kept(w));
    }
    for _ in 0..round.rng.usize(5..11) {
        round.disturb();
    }
    round.check();
    println!("seed {seed} holds, with {} messages by the mod", w.log().matches("=protocol").count());
}
