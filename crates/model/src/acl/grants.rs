//! From a token and all that it links to, to what it may do.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tribune_acl::{Rules, Template};

use crate::{
    ANONYMOUS_ACCESSOR_ID, Access, AclPolicy, AclRole, AclToken, Authorizer, DefaultPolicy, Error,
    NodeIdentity, Permission, Resource, Result, ServiceIdentity, TemplatedPolicy, Timestamp,
};

/// All that it takes to decide for a token, on a server or on any agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grants {
    pub token: Arc<AclToken>,
    pub roles: Vec<Arc<AclRole>>,
    /// The token's own, and its roles'.
    pub policies: Vec<Arc<AclPolicy>>,
    /// The answering server's, as is `datacenter`.
    pub default_policy: DefaultPolicy,
    pub datacenter: String,
}

/// A token whose rules have been merged, ready to decide.
#[derive(Debug)]
pub struct Principal {
    pub accessor_id: String,
    pub expires: Option<Timestamp>,
    pub authorizer: Authorizer,
}

impl Grants {
    /// Fails if any rules cannot be read: without their denials the token might do too much.
    pub fn principal(&self) -> Result<Principal> {
        let token = &self.token;
        let mut sources = Sources { datacenter: &self.datacenter, rules: Vec::new() };
        for policy in &self.policies {
            let rules = || Rules::parse(&policy.rules).map_err(|error| error.to_string());
            sources.add(format!("policy {:?}", policy.name), &policy.datacenters, rules)?;
        }
        sources.identities(
            "",
            &token.service_identities,
            &token.node_identities,
            &token.templated_policies,
        )?;
        for role in &self.roles {
            let of = format!(" of role {:?}", role.name);
            sources.identities(
                &of,
                &role.service_identities,
                &role.node_identities,
                &role.templated_policies,
            )?;
        }
        Ok(Principal {
            accessor_id: token.accessor_id.clone(),
            expires: token.expiration_time,
            authorizer: Authorizer::new(self.default_policy, sources.rules),
        })
    }
}

struct Sources<'a> {
    datacenter: &'a str,
    rules: Vec<(String, Arc<Rules>)>,
}

impl Sources<'_> {
    fn add(
        &mut self,
        source: String,
        datacenters: &[String],
        rules: impl FnOnce() -> Result<Rules, String>,
    ) -> Result<()> {
        let is_here = |name: &String| name.eq_ignore_ascii_case(self.datacenter);
        if datacenters.is_empty() || datacenters.iter().any(is_here) {
            let rules = rules().map_err(|error| {
                Error::Failed(format!("Cannot read the rules of {source}: {error}"))
            })?;
            self.rules.push((source, Arc::new(rules)));
        }
        Ok(())
    }

    fn identities(
        &mut self,
        of: &str,
        services: &[ServiceIdentity],
        nodes: &[NodeIdentity],
        templates: &[TemplatedPolicy],
    ) -> Result<()> {
        for ServiceIdentity { service_name: name, datacenters } in services {
            self.add(format!("service identity {name:?}{of}"), datacenters, || {
                Ok(Rules::service_identity(name))
            })?;
        }
        for NodeIdentity { node_name: name, datacenter } in nodes {
            let datacenters = std::slice::from_ref(datacenter);
            self.add(format!("node identity {name:?}{of}"), datacenters, || {
                Ok(Rules::node_identity(name))
            })?;
        }
        templates.iter().try_for_each(|template| {
            let source = format!("templated policy {:?}{of}", template.template_name);
            self.add(source, &template.datacenters, || template.rules())
        })
    }
}

impl TemplatedPolicy {
    pub fn rules(&self) -> Result<Rules, String> {
        let name = self.template_variables.as_ref().map(|variables| variables.name.as_str());
        Template::find(&self.template_name)?.rules(name.unwrap_or_default())
    }
}

impl Principal {
    pub fn is_anonymous(&self) -> bool {
        self.accessor_id == ANONYMOUS_ACCESSOR_ID
    }

    /// An expired token is as unknown as it will be once the leader has deleted it.
    pub fn require_unexpired(&self, now: impl FnOnce() -> Timestamp) -> Result<()> {
        match self.expires {
            Some(expiry) if expiry <= now() => {
                Err(Error::Forbidden(format!("ACL not found: the token expired at {expiry}")))
            }
            _ => Ok(()),
        }
    }

    pub fn require(&self, resource: Resource, access: Access, name: &str) -> Result<()> {
        match self.authorizer.allows(resource, access, name) {
            true => Ok(()),
            false => Err(self.refusal(Permission { resource, access, name: name.into() })),
        }
    }

    /// A 403 in Consul's words, which clients match.
    pub fn refusal(&self, missing: impl std::fmt::Display) -> Error {
        Error::Forbidden(match self.is_anonymous() {
            true => format!(
                "Permission denied: anonymous token lacks {missing}. The anonymous token is used \
                 implicitly when a request does not specify a token."
            ),
            false => format!(
                "Permission denied: token with AccessorID '{}' lacks {missing}",
                self.accessor_id
            ),
        })
    }
}

impl Error {
    /// Clients compare the whole of this message.
    pub fn unknown_token() -> Self {
        Self::Forbidden("ACL not found".into())
    }
}
