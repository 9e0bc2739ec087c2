//! The traits between the protocol edges and everything behind them.
//!
//! An edge speaks one protocol and decides nothing: it turns requests into calls on these traits.

mod cache;
mod cluster;
mod guard;
mod leaves;
mod local;
mod names;
mod peers;
mod process;
mod reply;
mod site;
mod snapshots;

pub use cache::*;
pub use cluster::*;
pub use guard::*;
pub use leaves::*;
pub use local::*;
pub use names::*;
pub use peers::*;
pub use process::*;
pub use reply::*;
pub use site::*;
pub use snapshots::*;
