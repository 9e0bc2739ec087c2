//! The rules that nobody writes: built-in policies, identities and templated policies.

use crate::rules::{Level, Rule, Scope};
use crate::{Resource, Rules, suggest};

/// The text of the policy `global-management`.
pub const MANAGEMENT_RULES: &str = include_str!("builtin/management.hcl");
/// The text of the policy `builtin/global-read-only`.
pub const READ_ONLY_RULES: &str = include_str!("builtin/read-only.hcl");

const MAX_NAME_BYTES: usize = 256;
const PLACEHOLDER: &str = "{{.Name}}";
const NAME_SCHEMA: &str = r#"{
  "type": "object",
  "properties": {
    "name": { "type": "string", "minLength": 1 }
  },
  "required": ["name"]
}"#;

/// A templated policy.
#[derive(Debug, PartialEq, Eq)]
pub struct Template {
    /// What Consul's snapshots call it.
    pub id: &'static str,
    pub name: &'static str,
    pub description: &'static str,
    /// The JSON schema of its variables, or empty if it has none.
    pub schema: &'static str,
    pub template: &'static str,
}

const SERVICE: Template = Template {
    id: "00000000-0000-0000-0000-000000000003",
    name: "builtin/service",
    description: "Register one service and its sidecar proxy, and discover all services and nodes.",
    schema: NAME_SCHEMA,
    template: include_str!("builtin/service.hcl"),
};

const NODE: Template = Template {
    id: "00000000-0000-0000-0000-000000000004",
    name: "builtin/node",
    description: "Register one node, and read all services, as its agent does.",
    schema: NAME_SCHEMA,
    template: include_str!("builtin/node.hcl"),
};

/// Sorted by name.
pub static TEMPLATES: [Template; 6] = [
    Template {
        id: "00000000-0000-0000-0000-000000000008",
        name: "builtin/api-gateway",
        description: "Register one API gateway, and read the mesh that it routes to.",
        schema: NAME_SCHEMA,
        template: include_str!("builtin/api-gateway.hcl"),
    },
    Template {
        id: "00000000-0000-0000-0000-000000000005",
        name: "builtin/dns",
        description: "Answer DNS for all nodes, services and prepared queries.",
        schema: "",
        template: include_str!("builtin/dns.hcl"),
    },
    NODE,
    Template {
        id: "00000000-0000-0000-0000-000000000009",
        name: "builtin/nomad-client",
        description: "What a Nomad client needs to register and discover its workloads.",
        schema: "",
        template: include_str!("builtin/nomad-client.hcl"),
    },
    Template {
        id: "00000000-0000-0000-0000-000000000006",
        name: "builtin/nomad-server",
        description: "What a Nomad server needs, which includes managing ACLs.",
        schema: "",
        template: include_str!("builtin/nomad-server.hcl"),
    },
    SERVICE,
];

impl Template {
    pub fn find(name: &str) -> Result<&'static Self, String> {
        TEMPLATES.iter().find(|template| template.name == name).ok_or_else(|| {
            let fix = suggest(name, &TEMPLATES.each_ref().map(|template| template.name));
            format!("unknown templated policy {name:?}; {fix}")
        })
    }

    pub fn takes_name(&self) -> bool {
        !self.schema.is_empty()
    }

    /// The rules text for `name`, which a template without variables ignores.
    pub fn render(&self, name: &str) -> Result<String, String> {
        if self.takes_name() {
            check_name(self.name, name)?;
        }
        Ok(self.template.replace(PLACEHOLDER, name))
    }

    /// What [`Self::render`] gives, parsed.
    pub fn rules(&self, name: &str) -> Result<Rules, String> {
        if self.takes_name() {
            check_name(self.name, name)?;
        }
        Ok(self.fill(name))
    }

    /// Fills in the name after parsing, so that it stays a name whatever it holds.
    fn fill(&self, name: &str) -> Rules {
        let rules = builtin(self.template).rules.into_iter();
        rules.map(|rule| Rule { name: rule.name.replace(PLACEHOLDER, name), ..rule }).collect()
    }
}

impl Rules {
    pub fn management() -> Self {
        builtin(MANAGEMENT_RULES)
    }

    pub fn read_only() -> Self {
        builtin(READ_ONLY_RULES)
    }

    pub fn service_identity(name: &str) -> Self {
        SERVICE.fill(name)
    }

    pub fn node_identity(name: &str) -> Self {
        NODE.fill(name)
    }

    /// What the `agent_recovery` token may do on the agent of `node`.
    pub fn agent_recovery(node: &str) -> Self {
        Self::from_iter([
            Rule::new(Resource::Agent, Scope::Exact, node, Level::Write),
            Rule::new(Resource::Node, Scope::Prefix, "", Level::Read),
        ])
    }
}

fn builtin(text: &str) -> Rules {
    Rules::parse(text).expect("built-in rules are valid")
}

pub fn check_service_identity_name(name: &str) -> Result<(), String> {
    check_name("a service identity", name)
}

pub fn check_node_identity_name(name: &str) -> Result<(), String> {
    check_name("a node identity", name)
}

fn check_name(owner: &str, name: &str) -> Result<(), String> {
    let plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    if name.is_empty() {
        Err(format!("{owner} needs a name"))
    } else if name.len() > MAX_NAME_BYTES {
        Err(format!("the name of {owner} may have at most {MAX_NAME_BYTES} characters"))
    } else if name.starts_with(plain)
        && name.ends_with(plain)
        && name.chars().all(|letter| plain(letter) || matches!(letter, '-' | '_'))
    {
        Ok(())
    } else {
        Err(format!(
            "{owner} has an invalid name, {name:?}; use lowercase letters and digits, \
             with `-` and `_` only between them"
        ))
    }
}
