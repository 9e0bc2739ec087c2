//! The handlers, one file for each family of paths.

pub mod absent;
pub mod acl;
pub mod agent;
pub mod autopilot;
pub mod catalog;
pub mod checks;
mod content_hash;
pub mod coordinate;
pub mod debug;
pub mod event;
pub mod health;
pub mod host;
pub mod kv;
pub mod members;
pub mod mesh;
pub mod operator;
mod ownership;
pub mod query;
pub mod services;
pub mod session;
pub mod snapshot;
pub mod status;
pub mod txn;
