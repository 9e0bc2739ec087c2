//! Syntax errors.

use crate::Span;

/// The first mistake in a text, and how to mend it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}; {fix}")]
pub struct Error {
    pub message: String,
    pub fix: String,
    pub span: Span,
    /// Where the span starts, counted from 1.
    pub line: usize,
}
