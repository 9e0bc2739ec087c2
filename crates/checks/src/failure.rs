//! Why a probe is critical, as the text of its output.

use std::error::Error;
use std::fmt::Display;

#[derive(Debug)]
pub(crate) struct Failure(pub String);

impl Failure {
    pub(crate) fn during(self, step: impl Display) -> Self {
        Self(format!("{step}: {}", self.0))
    }
}

/// The error and its causes on one line.
impl<E: Error> From<E> for Failure {
    fn from(error: E) -> Self {
        let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let mut causes: Vec<_> = chain.map(|error| go_wording(error.to_string())).collect();
        causes.dedup();
        Self(causes.join(": "))
    }
}

/// `Connection refused (os error 111)` becomes `connection refused`.
fn go_wording(text: String) -> String {
    match text.split_once(" (os error ") {
        Some((cause, _)) => cause.to_lowercase(),
        None => text,
    }
}
