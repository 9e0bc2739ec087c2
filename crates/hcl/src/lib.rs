//! HCL 1 and JSON, parsed to one tree with spans.
