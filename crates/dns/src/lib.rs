//! Consul's DNS interface.
