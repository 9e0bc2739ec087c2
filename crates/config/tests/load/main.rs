//! Loads configurations on an imaginary machine.

mod addresses;
mod definitions;
mod findings;
mod machine;
mod merging;
mod samples;
mod values;
