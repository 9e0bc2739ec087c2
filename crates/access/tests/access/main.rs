//! The guard against scripted servers. The clock is paused, so waits cost nothing.
#![allow(clippy::unwrap_used)]

mod resolution;
mod servers;
mod tokens;

use tribune_model::{AccessSettings, AgentTokens, DefaultPolicy, DownPolicy, Enforcement};
use tribune_seam::Token;

fn token(secret: &str) -> Token {
    Token(Some(secret.into()))
}

fn settings(adjust: impl FnOnce(&mut Enforcement, &mut AgentTokens)) -> AccessSettings {
    let mut enforcement = Enforcement {
        default_policy: DefaultPolicy::Deny,
        down_policy: DownPolicy::ExtendCache,
        persist_tokens: false,
        key_list_policy: false,
        initial_management: None,
    };
    let mut tokens = AgentTokens::default();
    adjust(&mut enforcement, &mut tokens);
    AccessSettings { enforcement: Some(enforcement), tokens }
}
