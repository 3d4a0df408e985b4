//! Two sounds, made here so that they need no sound theme: a rising pair for done, three knocks for waiting.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::sys::process;
use crate::sys::store::{Format, Place, Plain, Writing};
use crate::sys::tmux::Server;

pub const PLAYERS: [&str; 5] = ["afplay", "pw-play", "paplay", "aplay", "play"];
pub const SOUNDS: Format<Plain, str> =
    Format::plain("sound", Place::Shared("sounds/*.wav"), Writing::Replaced);
const RATE: u32 = 22_050;

pub fn play(urgent: bool, servers: &[Server]) -> Result<()> {
    let (name, notes): (_, &[u32]) =
        if urgent { ("waiting", &[880, 880, 880]) } else { ("done", &[523, 784]) };
    let file = SOUNDS.at(name);
    if !file.exists() {
        file.write(wav(notes))?;
    }
    let mut outcome = Ok(());
    for player in PLAYERS.iter().filter_map(|name| process::on_path(name).into_iter().next()) {
        outcome = super::program::run(Command::new(player).arg(&file.path), b"");
        if outcome.is_ok() {
            return outcome;
        }
    }
    // With no speaker here, as over SSH, the terminal's bell is what can be heard.
    for ring in 0..if urgent { 2 } else { 1 } {
        std::thread::sleep(ring * Duration::from_millis(250));
        servers.iter().for_each(Server::ring);
    }
    outcome
}

fn wav(notes: &[u32]) -> Vec<u8> {
    let length = RATE * 14 / 100;
    let sample = |pitch: u32, n: u32| {
        let fade = (n as f32 / 100.0).min(1.0) * (1.0 - n as f32 / length as f32);
        // Two parabolas pass for a sine, and spare every hook the loading of libm.
        let phase = (n * pitch % RATE) as f32 / RATE as f32 * 2.0 - 1.0;
        (4.0 * phase * (1.0 - phase.abs()) * fade * 12_000.0) as i16
    };
    let data: Vec<u8> = notes
        .iter()
        .flat_map(|&pitch| (0..length).flat_map(move |n| sample(pitch, n).to_le_bytes()))
        .collect();
    let size = data.len() as u32;
    // PCM in one channel; then two bytes a frame, sixteen bits a sample.
    let format = [16, 0x0001_0001, RATE, RATE * 2, 0x0010_0002].map(u32::to_le_bytes).concat();
    [&b"RIFF"[..], &(size + 36).to_le_bytes(), b"WAVEfmt ", &format, b"data", &size.to_le_bytes(), &data]
        .concat()
}
