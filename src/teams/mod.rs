//! Which panes belong to which team, when they should go, and how they are stopped.

mod evidence;
pub mod policy;
mod record;
mod spawns;
pub mod stop;
mod strays;
mod tenancy;
mod track;
mod upkeep;

pub use evidence::{Front, Scene, Witness};
pub use record::{Exit, Lead, Member, Team, damage, load, path};
pub use spawns::Spawns;
pub use strays::{Standing, strays};
pub use track::{Sender, note};
pub use upkeep::{forget, reconcile};
