//! The vocabulary of the key tables.
//!
//! To honour a key, change its row's fate to [`Fate::Honoured`] and read it in `build`.

mod agent;
mod definitions;
pub(crate) mod reasons;
#[cfg(test)]
mod tests;

pub(crate) use agent::AGENT;

/// The keys of a file, or of one block in a list.
pub(crate) struct Table {
    pub keys: &'static [Key],
    /// Definitions are often written with the HTTP API's names, so `ServiceID` matches `service_id`.
    pub ignores_underscores: bool,
}

pub(crate) struct Key {
    /// Blocks are implied by dots: `ports.http`.
    pub path: &'static str,
    pub kind: Kind,
    pub fate: Fate,
    /// The value that asks for what happens anyway, when it is not the kind's own "off".
    pub harmless: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Bool,
    /// A whole number between these bounds, inclusive.
    Int(i64, i64),
    /// A port number; zero or less turns the listener off.
    Port,
    Float,
    Text,
    /// One of these words, in any case.
    Choice(&'static [&'static str]),
    Duration,
    List(&'static Kind),
    /// A list that may be written as its only item.
    OneOrMore(&'static Kind),
    /// A block with keys of the user's choosing.
    Map(&'static Kind),
    /// A block with these keys.
    Record(&'static Table),
    /// Any number of such blocks: one, the same name repeated, or a list.
    Records(&'static Table),
    /// A block, or a list of them, whose keys the tables do not know.
    Opaque,
}

#[derive(Clone, Copy)]
pub(crate) enum Fate {
    Honoured,
    /// `build` judges it together with other keys, as this says.
    Depends(
        #[cfg_attr(not(test), expect(dead_code, reason = "only the manual quotes it"))]
        &'static str,
    ),
    /// Another spelling of this key.
    Alias(&'static str),
    /// A deprecated spelling of this key.
    Renamed(&'static str),
    /// Draws a warning, with this reason, unless it is off.
    NoEffect(&'static str),
    /// Stops the agent from starting, unless it is off.
    Needs(&'static Feature),
    /// Consul refuses it too; this is the fix.
    Removed(&'static str),
}

/// Something that this build lacks, and that guards access or routes traffic.
#[derive(PartialEq)]
pub(crate) struct Feature {
    pub name: &'static str,
    pub fix: &'static str,
}

const COUNT: Kind = Kind::Int(0, u32::MAX as i64);
const SIZE: Kind = Kind::Int(0, i64::MAX);
const NUMBER: Kind = Kind::Int(i64::MIN, i64::MAX);
const TEXTS: Kind = Kind::List(&Kind::Text);
const TEXT_MAP: Kind = Kind::Map(&Kind::Text);

const fn key(path: &'static str, kind: Kind, fate: Fate) -> Key {
    Key { path, kind, fate, harmless: None }
}

impl Key {
    const fn unless(self, harmless: &'static str) -> Key {
        Key { harmless: Some(harmless), ..self }
    }
}

/// What a name means inside a block.
pub(crate) enum Member {
    Key(&'static Key),
    /// A nested block, as the prefix of its keys: `tls.https.`.
    Block(&'static str),
}

impl Table {
    pub fn get(&self, path: &str) -> Option<&'static Key> {
        self.keys.iter().find(|key| key.path == path)
    }

    /// The names allowed in the block at `prefix`. A nested block appears once for each of its keys.
    pub fn members(&self, prefix: &str) -> impl Iterator<Item = (&'static str, Member)> {
        self.keys.iter().filter_map(move |key| {
            let rest = key.path.strip_prefix(prefix)?;
            Some(match rest.split_once('.') {
                Some((block, _)) => {
                    (block, Member::Block(&key.path[..=prefix.len() + block.len()]))
                }
                None => (rest, Member::Key(key)),
            })
        })
    }

    pub fn member(&self, prefix: &str, written: &str) -> Option<Member> {
        let matters = |byte: &u8| !(self.ignores_underscores && *byte == b'_');
        let folded = || written.bytes().filter(matters).map(|byte| byte.to_ascii_lowercase());
        self.members(prefix)
            .find(|(name, _)| name.bytes().filter(matters).eq(folded()))
            .map(|(_, member)| member)
    }
}
