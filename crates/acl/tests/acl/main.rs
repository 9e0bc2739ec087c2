#![allow(clippy::unwrap_used)]

mod builtin;
mod decisions;
mod explanations;
mod naive;
mod parsing;

use std::sync::Arc;

use tribune_acl::{Authorizer, DefaultPolicy, Permission, Rules};

/// The policies are called `policy 1`, `policy 2` and so on.
fn authorizer(default: DefaultPolicy, policies: &[impl AsRef<str>]) -> Authorizer {
    let sources = policies.iter().zip(1..).map(|(text, number)| {
        (format!("policy {number}"), Arc::new(Rules::parse(text.as_ref()).unwrap()))
    });
    Authorizer::new(default, sources)
}

/// From `service:write web`.
fn permission(text: &str) -> Permission {
    let (action, name) = text.split_once(' ').unwrap_or((text, ""));
    Permission::parse(action, name).unwrap()
}

/// Both lists are of permissions, with commas between them.
#[track_caller]
fn check(authorizer: &Authorizer, allowed: &str, denied: &str) {
    for (list, expected) in [(allowed, true), (denied, false)] {
        for text in list.split_terminator(", ") {
            assert_eq!(authorizer.permits(&permission(text)), expected, "{text}");
        }
    }
}
