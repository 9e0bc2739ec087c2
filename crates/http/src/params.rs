//! The query string.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tribune_gostyle::duration;
use tribune_model::{Error, Result};

/// Clients add these to any request, and one that does not apply changes no answer's meaning.
const GENERAL: [&str; 6] = ["cached", "consistent", "datacenter", "leader", "pretty", "stale"];

pub(crate) struct Params(Vec<Param>);

struct Param {
    name: String,
    value: String,
    is_consulted: AtomicBool,
}

impl Params {
    pub fn parse(query: &str) -> Self {
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        Self(pairs.map(|(name, value)| Param { name, value, is_consulted: false.into() }).collect())
    }

    /// The names that nothing has asked for: misspelled, or meant for another endpoint.
    pub fn unheeded(&self) -> impl Iterator<Item = &str> {
        let unheeded = self.0.iter().filter(|param| !param.is_consulted.load(Relaxed));
        unheeded.map(|param| param.name.as_str()).filter(|name| !GENERAL.contains(name))
    }

    /// Whether the parameter is there, whatever its value: `?raw=false` asks for raw.
    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    /// The value, which is empty if the parameter is absent.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    /// The value, unless it is empty, which most parameters take to mean absent.
    pub fn given(&self, name: &str) -> Option<&str> {
        self.get(name).filter(|value| !value.is_empty())
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |param| param.name == name).map(|param| {
            param.is_consulted.store(true, Relaxed);
            param.value.as_str()
        })
    }

    /// False if absent, true if bare, and otherwise what it says, in Go's words for a boolean.
    pub fn switch(&self, name: &str) -> Result<bool> {
        match self.get(name).map(str::to_ascii_lowercase).as_deref() {
            None | Some("0" | "f" | "false") => Ok(false),
            Some("" | "1" | "t" | "true") => Ok(true),
            Some(other) => Err(invalid(name, other, "use true or false")),
        }
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            text.parse().map_err(|_| invalid(name, text, "use a whole number, 0 or more"))
        };
        self.get(name).map(parse).transpose()
    }

    pub fn duration(&self, name: &str) -> Result<Option<Duration>> {
        let parse = |text| duration::parse(text).map_err(|error| invalid(name, text, error));
        self.given(name).map(parse).transpose()
    }
}

fn invalid(name: &str, value: &str, fix: impl Display) -> Error {
    Error::Invalid(format!("Invalid value for ?{name}, {value:.100}: {fix}"))
}
