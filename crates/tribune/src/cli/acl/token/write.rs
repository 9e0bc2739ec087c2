//! `acl token create` and `acl token update`

use anyhow::{Result, bail, ensure};
use clap::Args;
use tribune_client::Client;
use tribune_gostyle::GoDuration;
use tribune_model::{AclPolicy, AclRole, AclToken, Link, NodeIdentity, Secret, ServiceIdentity};

use super::Accessor;
use crate::cli::Outcome;
use crate::cli::acl::links::{LinkFlags, links, merge_services, node_identity, service_identity};
use crate::cli::acl::records::{Common, Selector, set};
use crate::cli::acl::template_flags::{NewTemplates, TemplateChanges};
use crate::cli::api::non_empty;

#[derive(Args)]
struct Fields {
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    #[command(flatten)]
    links: LinkFlags,
    /// A role's ID, or a prefix of it; may be repeated
    #[arg(long, value_name = "ID")]
    role_id: Vec<String>,
    /// A role's name; may be repeated
    #[arg(long, value_name = "NAME")]
    role_name: Vec<String>,
}

impl Fields {
    async fn roles(&self, client: &Client) -> Result<Vec<Link>> {
        links::<AclRole>(client, &self.role_id, &self.role_name).await
    }
}

#[derive(Args)]
pub struct Create {
    /// Its AccessorID, if not a random one
    #[arg(long, value_name = "UUID")]
    accessor: Option<String>,
    /// Its SecretID, if not a random one
    #[arg(long, value_name = "UUID")]
    secret: Option<String>,
    /// Mark it as being for this datacenter only
    #[arg(long)]
    local: bool,
    /// How long it lasts, if not for ever
    #[arg(long, value_name = "DURATION")]
    expires_ttl: Option<GoDuration>,
    #[command(flatten)]
    fields: Fields,
    #[command(flatten)]
    templates: NewTemplates,
    #[command(flatten)]
    common: Common,
}

impl Create {
    pub async fn run(self) -> Outcome {
        let Self { accessor, secret, local, expires_ttl, fields, templates, common } = self;
        let fill = async |client: &_, token: &mut AclToken| {
            *token = AclToken {
                policies: fields.links.policies(client).await?,
                roles: fields.roles(client).await?,
                service_identities: fields.links.service_identity,
                node_identities: fields.links.node_identity,
                templated_policies: templates.read()?,
                ..AclToken::default()
            };
            ensure!(
                *token != AclToken::default(),
                "Cannot create a token without specifying -policy-name, -policy-id, -role-name, \
                 -role-id, -service-identity, -node-identity, -templated-policy, or \
                 -templated-policy-file at least once"
            );
            set(&mut token.accessor_id, accessor);
            set(&mut token.secret_id, secret.map(Secret));
            set(&mut token.description, fields.description);
            set(&mut token.expiration_ttl, expires_ttl);
            token.local = local;
            Ok(())
        };
        common.create(fill).await
    }
}

#[derive(Args)]
pub struct Update {
    #[command(flatten)]
    which: Accessor,
    #[command(flatten)]
    fields: Fields,
    #[command(flatten)]
    additions: Additions,
    #[command(flatten)]
    templates: TemplateChanges,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
struct Additions {
    /// Like -policy-id, but keeps the token's other policies
    #[arg(long, value_name = "ID")]
    append_policy_id: Vec<String>,
    /// Like -policy-name, but keeps the token's other policies
    #[arg(long, value_name = "NAME")]
    append_policy_name: Vec<String>,
    /// Like -role-id, but keeps the token's other roles
    #[arg(long, value_name = "ID")]
    append_role_id: Vec<String>,
    /// Like -role-name, but keeps the token's other roles
    #[arg(long, value_name = "NAME")]
    append_role_name: Vec<String>,
    /// Like -service-identity, but keeps the token's others
    #[arg(long, value_name = "NAME[:DC,...]", value_parser = service_identity)]
    append_service_identity: Vec<ServiceIdentity>,
    /// Like -node-identity, but keeps the token's others
    #[arg(long, value_name = "NAME:DC", value_parser = node_identity)]
    append_node_identity: Vec<NodeIdentity>,
    // The older spelling: each makes the plain flags of its kind append.
    #[arg(long, hide = true)]
    merge_policies: bool,
    #[arg(long, hide = true)]
    merge_roles: bool,
    #[arg(long, hide = true)]
    merge_service_identities: bool,
    #[arg(long, hide = true)]
    merge_node_identities: bool,
}

impl Update {
    pub async fn run(self) -> Outcome {
        let Self { which, fields, additions: more, templates, common } = self;
        let change = async |client: &_, token: &mut AclToken| {
            let given = fields.links.policies(client).await?;
            let added =
                links::<AclPolicy>(client, &more.append_policy_id, &more.append_policy_name);
            let new =
                revise("policy", &mut token.policies, given, added.await?, more.merge_policies)?;
            token.policies.extend(new);

            let given = fields.roles(client).await?;
            let added = links::<AclRole>(client, &more.append_role_id, &more.append_role_name);
            let new = revise("role", &mut token.roles, given, added.await?, more.merge_roles)?;
            token.roles.extend(new);

            let (old, given) = (&mut token.service_identities, fields.links.service_identity);
            let (added, merge) = (more.append_service_identity, more.merge_service_identities);
            let new = revise("service-identity", old, given, added, merge)?;
            merge_services(old, new);

            let (old, given) = (&mut token.node_identities, fields.links.node_identity);
            let (added, merge) = (more.append_node_identity, more.merge_node_identities);
            let new = revise("node-identity", old, given, added, merge)?;
            old.extend(new);

            set(&mut token.description, non_empty(fields.description));
            templates.apply(&mut token.templated_policies)
        };
        common.update(which.target()?, change).await
    }
}

/// Empties `old` if the flags replace it, and returns what they add.
fn revise<T>(
    flag: &str,
    old: &mut Vec<T>,
    given: Vec<T>,
    appended: Vec<T>,
    merge: bool,
) -> Result<Vec<T>> {
    match (given.is_empty(), appended.is_empty()) {
        (true, _) => return Ok(appended),
        (false, false) => {
            bail!("Cannot combine the -{flag} flags, which replace, with the -append-{flag} flags")
        }
        (false, true) if merge => {}
        (false, true) => old.clear(),
    }
    Ok(given)
}
