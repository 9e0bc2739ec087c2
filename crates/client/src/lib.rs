//! A typed client for the HTTP API.
