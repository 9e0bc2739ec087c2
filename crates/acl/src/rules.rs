//! The rules of one policy, as written.

use std::fmt::{self, Write};

use crate::{Access, Resource};

/// Displays as HCL, a rule to a line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    pub(crate) rules: Vec<Rule>,
    pub(crate) warnings: Vec<String>,
}

impl Rules {
    /// What the text said that has no effect.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl FromIterator<Rule> for Rules {
    fn from_iter<I: IntoIterator<Item = Rule>>(rules: I) -> Self {
        Self { rules: rules.into_iter().collect(), warnings: Vec::new() }
    }
}

/// A resource without names has rules on the empty prefix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rule {
    /// Never `Intention`: service rules decide those.
    pub resource: Resource,
    pub scope: Scope,
    pub name: String,
    pub policy: Level,
    pub intentions: Option<Level>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Exact,
    Prefix,
}

/// What a rule grants. Of two equal rules, the greater level wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Read,
    List,
    Write,
    Deny,
}

impl Rule {
    pub fn new(resource: Resource, scope: Scope, name: &str, policy: Level) -> Self {
        Self { resource, scope, name: name.to_owned(), policy, intentions: None }
    }

    /// The level that the rule spells out for `resource`, if it does.
    pub fn states(&self, resource: Resource) -> Option<Level> {
        match resource {
            Resource::Intention => self.intentions,
            _ => (self.resource == resource).then_some(self.policy),
        }
    }
}

impl Level {
    pub const ALL: [Self; 4] = [Self::Read, Self::List, Self::Write, Self::Deny];

    pub fn grants(self, access: Access) -> bool {
        match self {
            Self::Read => access == Access::Read,
            Self::List => access != Access::Write,
            Self::Write => true,
            Self::Deny => false,
        }
    }

    /// What a service rule of this level grants on intentions if it does not mention them.
    pub fn implied_for_intentions(self) -> Self {
        if self == Self::Deny { Self::Deny } else { Self::Read }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::List => "list",
            Self::Write => "write",
            Self::Deny => "deny",
        }
    }
}

impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.rules.iter().try_for_each(|rule| writeln!(f, "{rule}"))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (resource, policy) = (self.resource, self.policy.as_str());
        if !resource.has_names() {
            return write!(f, "{resource} = \"{policy}\"");
        }
        let suffix = if self.scope == Scope::Prefix { "_prefix" } else { "" };
        write!(f, "{resource}{suffix} {} {{ policy = \"{policy}\"", Quoted(&self.name))?;
        if let Some(level) = self.intentions {
            write!(f, " intentions = \"{}\"", level.as_str())?;
        }
        f.write_str(" }")
    }
}

/// Any text as an HCL string that reads back as that text.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        let mut previous = '"';
        for letter in self.0.chars() {
            // `${` would open a stretch in which quotes and escapes lose their meaning.
            if letter.is_control() || (previous, letter) == ('$', '{') {
                write!(f, "\\u{:04x}", u32::from(letter))?;
            } else if matches!(letter, '"' | '\\') {
                write!(f, "\\{letter}")?;
            } else {
                f.write_char(letter)?;
            }
            previous = letter;
        }
        f.write_char('"')
    }
}
