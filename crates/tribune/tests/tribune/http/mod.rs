//! The HTTP API.

mod access;
mod blocking;
mod limits;
mod odd_requests;
mod reads;
mod sessions;
mod transport;
