//! Access control, and the agent's own tokens.

use tribune_model::{AccessSettings, AgentTokens, DefaultPolicy, DownPolicy, Enforcement, Secret};

use super::Builder;
use crate::Role;

const SERVER_KEYS: &[&str] = &["acl.enable_key_list_policy", "acl.tokens.initial_management"];
const AGENT_KEYS: &[&str] = &[
    "acl.default_policy",
    "acl.down_policy",
    "acl.enable_token_persistence",
    "acl.tokens.agent_recovery",
];

impl Builder<'_> {
    pub(super) fn acl(&mut self, role: Role) -> AccessSettings {
        self.judge_acl(role);
        let settings = self.settings;
        let secret = |path| Secret(settings.string(path)).non_empty();
        let choice = |path| settings.string(path).to_lowercase();
        let enforcement = Enforcement {
            default_policy: match choice("acl.default_policy").as_str() {
                "" | "allow" => DefaultPolicy::Allow,
                _ => DefaultPolicy::Deny,
            },
            down_policy: match choice("acl.down_policy").as_str() {
                "" | "extend-cache" | "async-cache" => DownPolicy::ExtendCache,
                "allow" => DownPolicy::Allow,
                _ => DownPolicy::Deny,
            },
            persist_tokens: settings.is_on("acl.enable_token_persistence"),
            key_list_policy: settings.is_on("acl.enable_key_list_policy"),
            initial_management: secret("acl.tokens.initial_management"),
        };
        AccessSettings {
            enforcement: settings.is_on("acl.enabled").then_some(enforcement),
            tokens: AgentTokens {
                default: secret("acl.tokens.default"),
                agent: secret("acl.tokens.agent"),
                dns: secret("acl.tokens.dns"),
                config_file_service_registration: secret(
                    "acl.tokens.config_file_service_registration",
                ),
                agent_recovery: secret("acl.tokens.agent_recovery"),
            },
        }
    }

    fn judge_acl(&mut self, role: Role) {
        let settings = self.settings;
        let unless_off = |paths: &[&'static str]| -> Vec<_> {
            paths.iter().copied().filter(|path| settings.bool(path) != Some(false)).collect()
        };
        if !settings.is_on("acl.enabled") {
            let paths = unless_off(&[AGENT_KEYS, SERVER_KEYS].concat());
            return self.unused(&paths, "ACLs are off without `acl { enabled = true }`");
        }
        if !role.is_server() {
            self.unused(&unless_off(SERVER_KEYS), "this agent is not a server");
        }
        if self.dev {
            self.unused(
                &unless_off(&["acl.enable_token_persistence"]),
                "-dev keeps nothing on disk",
            );
        }
    }
}
