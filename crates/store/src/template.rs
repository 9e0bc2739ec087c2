//! Prepared query templates: `${name.suffix}` and the like, filled in from the name asked for.

use regex::RegexBuilder;
use tribune_model::{Error, PreparedQuery, Result};

const NAME_PREFIX_MATCH: &str = "name_prefix_match";
const MAX_REGEX_BYTES: usize = 256 * 1024;
/// Of all that one rendering adds, so that a long name cannot be multiplied without end.
const MAX_INTERPOLATED_BYTES: usize = 64 * 1024;

/// The query that `template` stands for under `name`.
pub(crate) fn render(template: &PreparedQuery, name: &str) -> Result<PreparedQuery> {
    let mut variables = Variables::new(template, name)?;
    let mut query = template.clone();
    let service = &mut query.service;
    ([&mut service.service, &mut service.near].into_iter())
        .chain(&mut service.tags)
        .chain(&mut service.ignore_check_ids)
        .chain(service.node_meta.values_mut())
        .chain(service.service_meta.values_mut())
        .try_for_each(|text| variables.interpolate(text).map(|filled| *text = filled))?;
    if template.template.remove_empty_tags {
        service.tags.retain(|tag| !tag.is_empty());
    }
    Ok(query)
}

struct Variables<'a> {
    full: &'a str,
    prefix: &'a str,
    suffix: &'a str,
    matches: Vec<&'a str>,
    interpolated_bytes: usize,
}

impl<'a> Variables<'a> {
    fn new(query: &'a PreparedQuery, name: &'a str) -> Result<Self> {
        let template = &query.template;
        if template.kind != NAME_PREFIX_MATCH {
            return Err(Error::Rejected(format!(
                "Bad Template.Type {:?}: the only type is {NAME_PREFIX_MATCH:?}",
                template.kind
            )));
        }
        let regex = (RegexBuilder::new(&template.regexp).size_limit(MAX_REGEX_BYTES).build())
            .map_err(|error| Error::Rejected(format!("Bad Template.Regexp: {error}")))?;
        let captures = regex.captures(name);
        let groups = captures.iter().flat_map(|captures| captures.iter());
        Ok(Self {
            full: name,
            prefix: &query.name,
            suffix: name.get(query.name.len()..).unwrap_or_default(),
            matches: groups.map(|group| group.map_or("", |group| group.as_str())).collect(),
            interpolated_bytes: 0,
        })
    }

    fn interpolate(&mut self, text: &str) -> Result<String> {
        let bad = |fault: &str| Error::Rejected(format!("Bad template {text:.200}: {fault}"));
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((literal, after)) = rest.split_once("${") {
            if let Some(before_escape) = literal.strip_suffix('$') {
                filled.extend([before_escape, "${"]);
                rest = after;
                continue;
            }
            let (expression, after) = after.split_once('}').ok_or_else(|| bad("${ needs a }"))?;
            let value = self.value(expression.trim()).ok_or_else(|| {
                bad("use name.full, name.prefix, name.suffix, agent.segment or match(N)")
            })?;
            self.interpolated_bytes += value.len();
            if self.interpolated_bytes > MAX_INTERPOLATED_BYTES {
                return Err(bad(&format!("it expands past {MAX_INTERPOLATED_BYTES} bytes")));
            }
            filled.extend([literal, value]);
            rest = after;
        }
        Ok(filled + rest)
    }

    fn value(&self, expression: &str) -> Option<&'a str> {
        match expression {
            "name.full" => Some(self.full),
            "name.prefix" => Some(self.prefix),
            "name.suffix" => Some(self.suffix),
            "agent.segment" => Some(""),
            call => {
                let argument = call.strip_prefix("match")?.trim_start().strip_prefix('(')?;
                let group: usize = argument.strip_suffix(')')?.trim().parse().ok()?;
                Some(self.matches.get(group).copied().unwrap_or_default())
            }
        }
    }
}
