//! Which panes belong to which team, when they should go, and how they are stopped.

mod descendants;
mod evidence;
pub mod kept;
mod origin;
pub mod policy;
pub mod presence;
mod record;
mod sparing;
mod spawns;
pub mod stop;
mod strays;
mod suspects;
mod tenancy;
mod track;
mod upkeep;

pub use descendants::Descendants;
pub use evidence::{Front, Scene, Witness};
pub use record::{Exit, Lead, Member, Team, damage, load, path};
pub use spawns::Spawns;
pub use strays::{Standing, strays};
pub use suspects::Lifetime;
pub use track::{Sender, note};
pub use upkeep::{Unsaved, forget, reconcile};
