//! The state folder, and the only code that locks or replaces a file.

pub mod document;
pub mod fifo;
mod files;
mod format;
mod lock;
pub mod log;
mod log_reader;
mod places;
mod slot;

pub use files::*;
pub use format::{DAY, File, Format, Layout, Lifetime, Place, Plain, Stored, Writing, rename_field};
pub use lock::{Lock, LockFile, locked};
pub use log_reader::{LogReader, last_log_lines};
pub use places::*;
