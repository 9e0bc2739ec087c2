//! Go's conventions: durations, JSON field matching, flags and address templates.

pub mod duration;
pub mod flags;
pub mod json;
pub mod sockaddr;

pub use duration::GoDuration;
