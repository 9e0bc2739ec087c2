//! Chores: end-to-end suites and benchmarks.

fn main() {}
