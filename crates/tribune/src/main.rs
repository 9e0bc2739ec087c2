//! Service discovery, health checks and key/value storage, compatible with Consul.

fn main() {}
