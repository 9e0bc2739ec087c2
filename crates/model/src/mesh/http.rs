//! Which HTTP requests a rule is for, and what it does to their headers.

use std::collections::BTreeMap;

use super::syntax::{check_regex, check_variables};
use crate::encoding::records;

/// Envoy rejects a route that changes more.
const MAX_HEADER_CHANGES: usize = 1000;
const METHODS: [&str; 9] =
    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE"];
const RETRY_CONDITIONS: [&str; 14] = [
    "5xx",
    "gateway-error",
    "reset",
    "reset-before-request",
    "connect-failure",
    "envoy-ratelimited",
    "retriable-4xx",
    "retriable-status-codes",
    "refused-stream",
    "cancelled",
    "deadline-exceeded",
    "internal",
    "resource-exhausted",
    "unavailable",
];

records! {
    /// All that it says must hold. An empty one matches every request.
    pub struct RequestMatch {
        pub path_exact: String,
        pub path_prefix: String,
        pub path_regex: String,
        /// Of the path.
        pub case_insensitive: bool,
        pub header: Vec<ValueMatch>,
        pub query_param: Vec<ValueMatch>,
        /// Any of them.
        pub methods: Vec<String>,
    }

    /// One test of a header or a query parameter.
    pub struct ValueMatch {
        pub name: String,
        pub present: bool,
        pub exact: String,
        pub prefix: String,
        pub suffix: String,
        pub contains: String,
        pub regex: String,
        pub invert: bool,
        pub ignore_case: bool,
    }

    /// Values may hold Envoy's variables, such as `%DOWNSTREAM_REMOTE_ADDRESS%`.
    pub struct HeaderChanges {
        pub add: BTreeMap<String, String>,
        pub set: BTreeMap<String, String>,
        pub remove: Vec<String>,
    }

    pub struct Retries {
        pub num_retries: u32,
        pub retry_on: Vec<String>,
        pub retry_on_status_codes: Vec<u32>,
        pub retry_on_connect_failure: bool,
    }
}

impl RequestMatch {
    pub fn has_path(&self) -> bool {
        given(&[&self.path_exact, &self.path_prefix, &self.path_regex]) > 0
    }

    pub(super) fn normalize(&mut self) -> Result<(), String> {
        if given(&[&self.path_exact, &self.path_prefix, &self.path_regex]) > 1 {
            return Err("give only one of PathExact, PathPrefix and PathRegex".into());
        }
        for path in [&self.path_exact, &self.path_prefix] {
            check_path(path)?;
            if !path.is_ascii() || path.contains([' ', '#']) {
                return Err(format!(
                    "the path {path:.80?} would match nothing: write it as it is sent, with escapes such as %20"
                ));
            }
        }
        check_regex(&self.path_regex)?;
        for method in &mut self.methods {
            *method = method.trim().to_ascii_uppercase();
            if !METHODS.contains(&method.as_str()) {
                return Err(format!("{method:.40?} is no method: use one of {METHODS:?}"));
            }
        }
        for header in &self.header {
            check_header_name(header.name.strip_prefix(':').unwrap_or(&header.name))?;
            header.validate()?;
        }
        for parameter in &self.query_param {
            if parameter.name.is_empty() || parameter.invert {
                return Err("a query parameter needs a Name, and cannot be inverted".into());
            }
            parameter.validate()?;
        }
        Ok(())
    }
}

impl ValueMatch {
    fn validate(&self) -> Result<(), String> {
        let Self { name, present, exact, prefix, suffix, contains, regex, .. } = self;
        if given(&[exact, prefix, suffix, contains, regex]) + usize::from(*present) != 1 {
            return Err(format!(
                "give {name:.80?} exactly one of Present, Exact, Prefix, Suffix, Contains and Regex"
            ));
        }
        check_regex(regex)
    }
}

impl HeaderChanges {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        if self.add.len() + self.set.len() + self.remove.len() > MAX_HEADER_CHANGES {
            return Err(format!("one rule may change {MAX_HEADER_CHANGES} headers"));
        }
        for name in self.add.keys().chain(self.set.keys()).chain(&self.remove) {
            if name.starts_with(':') || name.eq_ignore_ascii_case("host") {
                return Err(format!("Envoy does not let a rule change the header {name:.80?}"));
            }
            check_header_name(name)?;
        }
        self.add.iter().chain(&self.set).try_for_each(|(name, value)| {
            if value.contains(['\r', '\n', '\0']) {
                return Err(format!("the value of {name:?} must be one line"));
            }
            check_variables(value).map_err(|fault| format!("in the value of {name:?}, {fault}"))
        })
    }
}

impl Retries {
    pub(super) fn warning(&self) -> Option<String> {
        let only_number = Self { num_retries: self.num_retries, ..Self::default() };
        (self.num_retries > 0 && *self == only_number).then(|| {
            "NumRetries retries nothing without RetryOn, RetryOnStatusCodes or RetryOnConnectFailure".into()
        })
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        if let Some(it) = self.retry_on.iter().find(|it| !RETRY_CONDITIONS.contains(&it.as_str())) {
            return Err(format!("cannot retry on {it:.40?}: use some of {RETRY_CONDITIONS:?}"));
        }
        match self.retry_on_status_codes.iter().find(|code| !(100..600).contains(*code)) {
            Some(code) => Err(format!("cannot retry on {code}, which is no HTTP status")),
            None => Ok(()),
        }
    }
}

fn given(fields: &[&String]) -> usize {
    fields.iter().filter(|field| !field.is_empty()).count()
}

/// Empty is unset, here and in the next.
pub(super) fn check_path(path: &str) -> Result<(), String> {
    match path.is_empty() || path.starts_with('/') && !path.contains(char::is_control) {
        true => Ok(()),
        false => Err(format!("the path {path:.80?} must start with a slash, and be one line")),
    }
}

pub(super) fn check_header_name(name: &str) -> Result<(), String> {
    let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    match !name.is_empty() && name.chars().all(is_token) {
        true => Ok(()),
        false => Err(format!("{name:.80?} is not the name of a header")),
    }
}
