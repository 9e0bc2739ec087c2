//! Each command's output and exit code.

mod members;
