//! GitHub Copilot CLI. Its record shows dialogs and aborts, which its hooks miss.

mod client;
mod dialog;
mod resume;
mod session;
mod transcript;

pub struct Copilot;
