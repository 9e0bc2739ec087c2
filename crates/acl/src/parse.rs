//! A policy's text to its rules.

use std::collections::HashMap;

use tribune_hcl::{Entry, Node, Span, Value};

use crate::rules::{Level, Rule, Scope};
use crate::{Resource, Rules, suggest};

/// The longest policy that is parsed.
pub const MAX_RULES_BYTES: usize = 1 << 20;

/// The first mistake in a policy, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}; {fix}")]
pub struct ParseError {
    /// Counted from 1.
    pub line: usize,
    pub cause: String,
    pub fix: String,
}

impl Rules {
    /// Parses HCL 1 or JSON.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let mut reader = Reader { text, rules: Self::default(), settings: HashMap::new() };
        if text.len() > MAX_RULES_BYTES {
            let cause = format!("the rules are longer than {MAX_RULES_BYTES} bytes");
            let fix = "use prefix rules, or divide them among several policies";
            return Err(reader.error(&(MAX_RULES_BYTES..text.len()), cause, fix));
        }
        let entries = tribune_hcl::parse(text).map_err(|error| ParseError {
            line: error.line,
            cause: error.message,
            fix: error.fix,
        })?;
        entries.iter().try_for_each(|entry| reader.entry(entry))?;
        Ok(reader.rules)
    }
}

struct Reader<'a> {
    text: &'a str,
    rules: Rules,
    /// The resources without names that were set so far.
    settings: HashMap<Resource, Option<Level>>,
}

impl Reader<'_> {
    fn entry(&mut self, entry: &Entry) -> Result<(), ParseError> {
        let key = entry.key.to_lowercase();
        let (word, scope) = match key.strip_suffix("_prefix") {
            Some(word) => (word, Scope::Prefix),
            None => (key.as_str(), Scope::Exact),
        };
        let refuse = |cause, fix: &str| Err(self.error(&entry.key_span, cause, fix));
        match (word, Resource::ALL.into_iter().find(|resource| resource.as_str() == word)) {
            ("namespace" | "partition", _) => refuse(
                format!("`{key}` rules belong to Consul Enterprise"),
                "move the rules inside the block to the top level",
            ),
            ("intention" | "intentions", _) => refuse(
                format!("`{key}` is not a resource"),
                r#"write `service "name" { policy = "read" intentions = "write" }`"#,
            ),
            // Policies written for Consul 1.17 to 1.19 have them, and later versions ignore them.
            ("identity", _) => {
                if self.rules.warnings.is_empty() {
                    let cause = format!("`{key}` rules have no effect");
                    let warning = self.error(&entry.key_span, cause, "remove them");
                    self.rules.warnings.push(warning.to_string());
                }
                Ok(())
            }
            (_, Some(resource)) if resource.has_names() => self.blocks(resource, scope, entry),
            (_, Some(resource)) if scope == Scope::Exact => self.setting(resource, entry),
            (_, Some(resource)) => refuse(
                format!("`{resource}` has no names, and so no prefixes"),
                &format!("write `{resource} = \"read\"`"),
            ),
            (_, None) => {
                refuse(format!("unknown resource `{}`", entry.key), &suggest(&key, &keywords()))
            }
        }
    }

    /// `operator = "read"`
    fn setting(&mut self, resource: Resource, entry: &Entry) -> Result<(), ParseError> {
        let before = self.settings.get(&resource).copied().flatten();
        let level = self.level(resource, entry, before)?;
        self.settings.insert(resource, level);
        self.rules.rules.extend(level.map(|level| Rule::new(resource, Scope::Prefix, "", level)));
        Ok(())
    }

    /// `service "web" { … }`, of which JSON can hold several under one key.
    fn blocks(
        &mut self,
        resource: Resource,
        scope: Scope,
        entry: &Entry,
    ) -> Result<(), ParseError> {
        let misshapen = |reader: &Self, span: &Span| {
            let cause = format!("a `{}` rule needs a name and a block", entry.key);
            reader.error(
                span,
                cause,
                format!(r#"write `{} "name" {{ policy = "read" }}`"#, entry.key),
            )
        };
        let groups = objects(&entry.node).ok_or_else(|| misshapen(self, &entry.key_span))?;
        for named in groups.into_iter().flatten() {
            for fields in objects(&named.node).ok_or_else(|| misshapen(self, &named.key_span))? {
                let rule = self.rule(resource, scope, named, fields)?;
                self.rules.rules.push(rule);
            }
        }
        Ok(())
    }

    fn rule(
        &self,
        resource: Resource,
        scope: Scope,
        named: &Entry,
        fields: &[Entry],
    ) -> Result<Rule, ParseError> {
        let is_service = resource == Resource::Service;
        let (mut policy, mut intentions) = (None, None);
        for field in fields {
            match field.key.to_lowercase().as_str() {
                "policy" => policy = self.level(resource, field, policy)?,
                "intentions" if is_service => {
                    intentions = self.level(resource, field, intentions)?
                }
                "sentinel" => {
                    let cause = "`sentinel` belongs to Consul Enterprise".to_owned();
                    let fix = "remove it, and narrow the rule to what may be written unchecked";
                    return Err(self.error(&field.key_span, cause, fix));
                }
                other => {
                    let cause = format!("`{resource}` rules have no field `{}`", field.key);
                    let known: &[_] =
                        if is_service { &["policy", "intentions"] } else { &["policy"] };
                    return Err(self.error(&field.key_span, cause, suggest(other, known)));
                }
            }
        }
        let policy = policy.ok_or_else(|| {
            let cause = format!("the `{resource}` rule for {:?} has no policy", named.key);
            self.error(&named.key_span, cause, r#"add `policy = "read"`, "write" or "deny""#)
        })?;
        Ok(Rule { intentions, ..Rule::new(resource, scope, &named.key, policy) })
    }

    /// The level that `entry` sets, which must agree with the one set `before`. Empty is unset.
    fn level(
        &self,
        resource: Resource,
        entry: &Entry,
        before: Option<Level>,
    ) -> Result<Option<Level>, ParseError> {
        let refuse = |cause, fix: &str| Err(self.error(&entry.node.span, cause, fix));
        let word = match &entry.node.value {
            Value::String(word) if !word.is_empty() => word,
            Value::String(_) | Value::Null => return Ok(before),
            other => {
                let cause = format!("`{}` takes a string, found {}", entry.key, other.kind());
                return refuse(cause, &format!("write `{} = \"read\"`", entry.key));
            }
        };
        let valid = |level: &Level| *level != Level::List || resource == Resource::Key;
        match Level::ALL.into_iter().find(|level| level.as_str().eq_ignore_ascii_case(word)) {
            None => {
                let known: Vec<_> =
                    Level::ALL.into_iter().filter(valid).map(Level::as_str).collect();
                refuse(format!("{word:?} is not a valid {resource} policy"), &suggest(word, &known))
            }
            Some(level) if !valid(&level) => {
                refuse("only keys have the policy \"list\"".to_owned(), "use \"read\"")
            }
            Some(level) if before.is_some_and(|before| before != level) => {
                refuse(format!("`{}` is set twice, differently", entry.key), "keep one")
            }
            level => Ok(level),
        }
    }

    fn error(&self, at: &Span, cause: String, fix: impl Into<String>) -> ParseError {
        let line = 1 + self.text.bytes().take(at.start).filter(|&byte| byte == b'\n').count();
        ParseError { line, cause, fix: fix.into() }
    }
}

/// The bodies in a block or, as tools that turn HCL into JSON write it, a list of blocks.
fn objects(node: &Node) -> Option<Vec<&[Entry]>> {
    let items = match &node.value {
        Value::Null => &[],
        Value::List(items) => items.as_slice(),
        _ => std::slice::from_ref(node),
    };
    let bodies = items.iter().map(|item| match &item.value {
        Value::Object(entries) => Some(entries.as_slice()),
        _ => None,
    });
    bodies.collect()
}

/// The words that may start a rule.
fn keywords() -> Vec<String> {
    let mut words = Vec::new();
    for resource in Resource::ALL.into_iter().filter(|&resource| resource != Resource::Intention) {
        words.push(resource.to_string());
        words.extend(resource.has_names().then(|| format!("{resource}_prefix")));
    }
    words
}
