//! Filter expressions, as Consul's `?filter` takes them, over typed records.
//!
//! An expression is split into tokens (`lexer`), parsed (`parser`), and each comparison is checked against the
//! record type's [`Shape`] (`resolve`). What is left to do for a row is a walk along field indexes.
//!
//! ```
//! use tribune_filter::{Filter, selectable};
//!
//! struct Service { name: String, tags: Vec<String> }
//! selectable!(Service { "Name" => name, "Tags" => tags });
//!
//! let filter = Filter::compile("Name == web and blue in Tags")?;
//! assert!(filter.matches(&Service { name: "web".into(), tags: vec!["blue".into()] }));
//! # Ok::<(), tribune_filter::FilterError>(())
//! ```

mod lexer;
mod parser;
mod pattern;
mod predicate;
mod resolve;
mod selectable;

use std::fmt;
use std::marker::PhantomData;

use parser::Expression;
pub use predicate::Test;
use resolve::{Condition, Resolver};
pub use selectable::{Field, Selectable, Shape, Step};

/// The longest expression, in bytes.
pub const MAX_LENGTH: usize = 32 * 1024;
/// How deeply parentheses and `not` may nest.
pub const MAX_DEPTH: usize = 64;
/// How many regular expressions one filter may hold.
pub const MAX_PATTERNS: usize = 64;
/// The largest compiled regular expression, in bytes.
pub const MAX_PATTERN_SIZE: usize = 256 * 1024;

/// An expression that has been checked against the type `T`.
pub struct Filter<T> {
    expression: Expression<Condition>,
    row: PhantomData<fn(&T)>,
}

impl<T: Selectable> Filter<T> {
    /// Checks `text` against `T`. Blank text gives a filter that matches everything.
    pub fn compile(text: &str) -> Result<Self, FilterError> {
        let expression = compile(text, T::shape).map_err(|fault| fault.locate(text))?;
        Ok(Self { expression, row: PhantomData })
    }

    pub fn matches(&self, row: &T) -> bool {
        self.expression.evaluate(&|condition| row.satisfies(&condition.path, &condition.test))
    }
}

fn compile(text: &str, shape: fn() -> Shape) -> Result<Expression<Condition>, Fault> {
    if text.len() > MAX_LENGTH {
        let message =
            format!("the filter is {} bytes long, and the limit is {MAX_LENGTH}", text.len());
        return Err(Fault::new(0, message));
    }
    let mut resolver = Resolver::new(shape);
    parser::parse(text)?.try_map(&mut |comparison| resolver.resolve(comparison))
}

impl<T> Clone for Filter<T> {
    fn clone(&self) -> Self {
        Self { expression: self.expression.clone(), row: PhantomData }
    }
}

impl<T> fmt::Debug for Filter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.expression.fmt(f)
    }
}

/// Why an expression was refused, and where. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct FilterError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

/// A mistake at a byte offset.
struct Fault {
    offset: usize,
    message: String,
}

impl Fault {
    fn new(offset: usize, message: impl Into<String>) -> Self {
        Self { offset, message: message.into() }
    }

    fn locate(self, text: &str) -> FilterError {
        let before = text.get(..self.offset).unwrap_or(text);
        FilterError {
            line: before.matches('\n').count() + 1,
            column: before.chars().rev().take_while(|&c| c != '\n').count() + 1,
            message: self.message,
        }
    }
}
