//! The stops that have been ordered, as they are stored. `stop` carries them out.

mod job;
mod order;
mod progress;
mod step;

pub use job::Job;
pub use order::Order;
pub use progress::{STOPS, StopProgress};
pub use step::Step;
