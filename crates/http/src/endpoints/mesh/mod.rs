//! The service mesh's endpoints.

pub mod ca;
pub mod chain;
pub mod defaults;
pub mod entries;
pub mod intentions;
pub mod transparent;
