//! ACL rules to decisions, and the reason for each.
//!
//! A policy's text parses to [`Rules`]. A token's rules, merged, are an [`Authorizer`], which decides
//! by the rule on the exact name, else the rule on its longest prefix, else the default policy.
//! Among equal rules, `deny` beats `write`, which beats `list`, which beats `read`.
//!
//! One thing differs from Consul: see [`Resource::ignores_case`].

mod authorizer;
mod builtin;
mod explain;
mod parse;
mod permission;
mod rules;
mod tree;

pub use authorizer::{Authorizer, DefaultPolicy};
pub use builtin::{
    MANAGEMENT_RULES, READ_ONLY_RULES, TEMPLATES, Template, check_node_identity_name,
    check_service_identity_name,
};
pub use explain::{Citation, Explanation};
pub use parse::{MAX_RULES_BYTES, ParseError};
pub use permission::{Access, Permission, Resource};
pub use rules::Rules;

/// `did you mean …?` if `written` is a plausible misspelling of a known word, else the whole list.
fn suggest(written: &str, known: &[impl AsRef<str>]) -> String {
    let written = written.to_lowercase();
    let allowed = written.len().div_ceil(4).min(3);
    let known = known.iter().map(AsRef::as_ref);
    let nearest = known
        .clone()
        .filter(|word| word.len().abs_diff(written.len()) <= allowed)
        .map(|word| (strsim::osa_distance(&written, word), word))
        .min();
    match nearest {
        Some((edits, word)) if edits <= allowed => format!("did you mean `{word}`?"),
        _ => format!("use one of: {}", known.collect::<Vec<_>>().join(", ")),
    }
}
