//! Loads configurations on an imaginary machine.

mod addresses;
mod cluster;
mod definitions;
mod findings;
mod machine;
mod merging;
mod samples;
mod tls;
mod values;
