//! HCL 1 and JSON, parsed to one tree with spans.
//!
//! The tree keeps what was written: entries stay in order and repeated keys stay repeated, because what
//! repetition means depends on the schema. A labelled block, `service "web" { … }`, has the same shape as
//! its JSON form, `"service": {"web": { … }}`.

mod error;
mod hcl;
mod json;
mod scanner;
mod strings;
mod tree;

pub use error::Error;
pub use tree::{Entry, Node, Span, Value, to_json};

use json::TrailingCommas;
use scanner::Scanner;

/// The longest text that is parsed.
pub const MAX_BYTES: usize = 16 << 20;
/// How deeply blocks, labels and lists may nest.
pub const MAX_DEPTH: usize = 64;

/// Parses HCL 1, of which JSON is a form: a text that opens with `{` is read as JSON.
pub fn parse(text: &str) -> Result<Vec<Entry>, Error> {
    let mut scanner = Scanner::new(text)?;
    scanner.skip_whitespace();
    if scanner.peek() == Some('{') {
        // Go's HCL library allows them, so working files have them.
        json::document(scanner, TrailingCommas::Allowed)
    } else {
        hcl::document(scanner)
    }
}

/// Parses a JSON object. A blank text is an empty one.
pub fn parse_json(text: &str) -> Result<Vec<Entry>, Error> {
    json::document(Scanner::new(text)?, TrailingCommas::Refused)
}
