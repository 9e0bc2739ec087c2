//! Regular expressions, with the meaning that Go gives them.

use regex::{Regex, RegexBuilder};

use crate::MAX_PATTERN_SIZE;

pub(crate) fn compile(pattern: &str) -> Result<Regex, String> {
    let mut builder = RegexBuilder::new(&with_ascii_classes(pattern));
    builder.size_limit(MAX_PATTERN_SIZE).dfa_size_limit(MAX_PATTERN_SIZE).build().map_err(|error| match error {
        regex::Error::CompiledTooBig(limit) => {
            format!("this regular expression compiles to more than {limit} bytes; use smaller repetition counts")
        }
        other => {
            // The report draws the rewritten pattern first and gives the cause on its last line.
            let report = other.to_string();
            let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("{pattern:?} is not a regular expression: {cause}")
        }
    })
}

/// Go's `\d`, `\s`, `\w` and `\b` know only ASCII. The Unicode classes would also be hundreds of times larger.
fn with_ascii_classes(pattern: &str) -> String {
    let mut rewritten = String::with_capacity(pattern.len());
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            rewritten.push(c);
            continue;
        }
        match chars.next() {
            Some('d') => rewritten.push_str("[[:digit:]]"),
            Some('D') => rewritten.push_str("[[:^digit:]]"),
            Some('s') => rewritten.push_str("[[:space:]]"),
            Some('S') => rewritten.push_str("[[:^space:]]"),
            Some('w') => rewritten.push_str("[[:word:]]"),
            Some('W') => rewritten.push_str("[[:^word:]]"),
            Some('b') => rewritten.push_str(r"(?-u:\b)"),
            Some('B') => rewritten.push_str(r"(?-u:\B)"),
            // Literals in Go, word boundaries here.
            Some(literal @ ('<' | '>')) => rewritten.push(literal),
            Some('Q') => {
                let (literal, rest) =
                    chars.as_str().split_once(r"\E").unwrap_or((chars.as_str(), ""));
                rewritten.push_str(&regex::escape(literal));
                chars = rest.chars();
            }
            other => rewritten.extend([c].into_iter().chain(other)),
        }
    }
    rewritten
}
