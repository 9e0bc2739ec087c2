//! The HTTP API.

mod access;
mod blocking;
mod fields;
mod limits;
mod odd_requests;
mod profiles;
mod reads;
mod sessions;
mod transport;
mod ui;
