//! What a caller asks to do.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::suggest;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Permission {
    pub resource: Resource,
    pub access: Access,
    /// Ignored unless the resource [has names](Resource::has_names).
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resource {
    Acl,
    Agent,
    Event,
    Intention,
    Key,
    Keyring,
    Mesh,
    Node,
    Operator,
    Peering,
    Query,
    Service,
    Session,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    /// Only keys have it.
    List,
    Write,
}

impl Permission {
    pub fn new(resource: Resource, access: Access, name: impl Into<String>) -> Self {
        Self { resource, access, name: name.into() }
    }

    /// Reads an action such as `service:write`, and the name that it acts on.
    pub fn parse(action: &str, name: &str) -> Result<Self, String> {
        let (resource, access) = action.split_once(':').ok_or_else(|| {
            format!("{action:?} is not an action; write resource:access, as in `service:write`")
        })?;
        let (resource, access): (Resource, Access) = (resource.parse()?, access.parse()?);
        if access == Access::List && resource != Resource::Key {
            return Err(format!("only keys have `list`; use `{resource}:read`"));
        }
        if !resource.has_names() && !name.is_empty() {
            return Err(format!("`{resource}` covers the whole cluster; leave out {name:?}"));
        }
        Ok(Self::new(resource, access, name))
    }
}

impl Resource {
    pub const ALL: [Self; 13] = [
        Self::Acl,
        Self::Agent,
        Self::Event,
        Self::Intention,
        Self::Key,
        Self::Keyring,
        Self::Mesh,
        Self::Node,
        Self::Operator,
        Self::Peering,
        Self::Query,
        Self::Service,
        Self::Session,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Acl => "acl",
            Self::Agent => "agent",
            Self::Event => "event",
            Self::Intention => "intention",
            Self::Key => "key",
            Self::Keyring => "keyring",
            Self::Mesh => "mesh",
            Self::Node => "node",
            Self::Operator => "operator",
            Self::Peering => "peering",
            Self::Query => "query",
            Self::Service => "service",
            Self::Session => "session",
        }
    }

    /// Whether its rules are about names, not the whole cluster.
    pub fn has_names(self) -> bool {
        !matches!(self, Self::Acl | Self::Keyring | Self::Mesh | Self::Operator | Self::Peering)
    }

    /// Whether its names are those of nodes, services or prepared queries.
    ///
    /// The catalog takes `DB` and `db` for one name, so rules do too. Consul compares them as
    /// written, which lets a token that is denied `db` register an instance of it as `DB`.
    pub fn ignores_case(self) -> bool {
        self.has_names() && !matches!(self, Self::Key | Self::Event)
    }

    /// `name` in the one spelling that rules are matched in.
    pub(crate) fn fold(self, name: &str) -> impl Iterator<Item = char> {
        let (folded, kept) = if self.ignores_case() { (name, "") } else { ("", name) };
        // `str::to_lowercase`, which the catalog uses, picks between the sigmas by position.
        let one_sigma = |letter| if letter == 'ς' { 'σ' } else { letter };
        folded.chars().flat_map(char::to_lowercase).map(one_sigma).chain(kept.chars())
    }
}

impl Access {
    pub const ALL: [Self; 3] = [Self::Read, Self::List, Self::Write];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::List => "list",
            Self::Write => "write",
        }
    }
}

impl FromStr for Resource {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        one_of("resource", word, Self::ALL, Self::as_str)
    }
}

impl FromStr for Access {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        one_of("access", word, Self::ALL, Self::as_str)
    }
}

fn one_of<T: Copy, const N: usize>(
    what: &str,
    word: &str,
    all: [T; N],
    spell: fn(T) -> &'static str,
) -> Result<T, String> {
    let word = word.trim();
    let found = all.into_iter().find(|&item| spell(item).eq_ignore_ascii_case(word));
    found.ok_or_else(|| format!("unknown {what} {word:?}; {}", suggest(word, &all.map(spell))))
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "permission '{}:{}'", self.resource, self.access)?;
        if self.resource.has_names() {
            write!(f, " on {:?}", self.name)?;
        }
        Ok(())
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
