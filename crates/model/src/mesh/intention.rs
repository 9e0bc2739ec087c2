//! Intentions: which services may connect to which. They are stored by destination, in
//! `service-intentions` entries, and each API shows them in its own shape.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{at, check_name};
use crate::encoding::{is_default, records, word_enum};
use crate::{
    ConfigEntry, DefaultTenant, EntryBody, Ignored, Index, JwtProvider, JwtRequirement, Meta,
    NotRemote, RequestMatch, ServiceName, Timestamp,
};

/// Any service.
pub const WILDCARD: &str = "*";
const MAX_DESCRIPTION_BYTES: usize = 512;
const MAX_PERMISSIONS: usize = 256;

word_enum!(#[derive(Default)] Action, "intention action" {
    /// That of an intention with layer 7 permissions.
    #[default]
    Unset = "",
    Allow = "allow",
    Deny = "deny",
});

word_enum!(#[derive(Default)] SourceType, "source type" {
    #[default]
    Consul = "consul" | "",
});

records! {
    /// Of an intention's permissions, the first that matches a request decides.
    pub struct HttpPermission {
        pub action: Action,
        #[serde(rename = "HTTP")]
        pub http: RequestMatch,
        #[serde(rename = "JWT")]
        pub jwt: JwtRequirement,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct ServiceIntentions {
    /// In order of precedence.
    pub sources: Vec<IntentionSource>,
    /// Asked of every request from these sources.
    #[serde(rename = "JWT", skip_serializing_if = "is_default")]
    pub jwt: JwtRequirement,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct IntentionSource {
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub action: Action,
    #[serde(skip_serializing_if = "is_default")]
    pub permissions: Vec<HttpPermission>,
    pub precedence: u8,
    #[serde(rename = "Type")]
    pub source_type: SourceType,
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// The `legacy` fields are those of an intention that was created with an ID.
    #[serde(rename = "LegacyID", skip_serializing_if = "is_default")]
    pub legacy_id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub legacy_meta: Meta,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub legacy_create_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub legacy_update_time: Option<Timestamp>,
    #[serde(skip_serializing)]
    pub namespace: DefaultTenant,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
    #[serde(skip_serializing)]
    pub peer: NotRemote,
    #[serde(skip_serializing)]
    pub sameness_group: NotRemote,
}

/// One source and its destination.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Intention {
    #[serde(rename = "ID", skip_serializing_if = "is_default")]
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    #[serde(rename = "SourceNS")]
    pub source_namespace: DefaultTenant,
    pub source_name: String,
    #[serde(rename = "DestinationNS")]
    pub destination_namespace: DefaultTenant,
    pub destination_name: String,
    pub source_type: SourceType,
    #[serde(skip_serializing_if = "is_default")]
    pub action: Action,
    #[serde(skip_serializing_if = "is_default")]
    pub permissions: Vec<HttpPermission>,
    #[serde(skip_serializing_if = "is_default")]
    pub meta: Meta,
    pub precedence: u8,
    #[serde(skip_serializing_if = "is_default")]
    pub created_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub updated_at: Option<Timestamp>,
    pub create_index: Index,
    pub modify_index: Index,
    #[serde(skip_serializing)]
    pub source_partition: DefaultTenant,
    #[serde(skip_serializing)]
    pub destination_partition: DefaultTenant,
    #[serde(skip_serializing)]
    pub source_peer: NotRemote,
    #[serde(skip_serializing)]
    pub source_sameness_group: NotRemote,
    /// That of its entry.
    #[serde(rename = "JWT", skip_serializing_if = "is_default")]
    pub jwt: JwtRequirement,
    #[serde(skip_serializing)]
    pub hash: Ignored,
    #[serde(skip_serializing)]
    pub default_addr: Ignored,
    #[serde(skip_serializing)]
    pub default_port: Ignored,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Intentions {
    /// In order of precedence.
    pub rows: Vec<Intention>,
    /// Whether a connection that none of them names is allowed.
    pub allows_others: bool,
    /// Those that the rows name, if they are for a proxy to enforce.
    pub providers: BTreeMap<ServiceName, JwtProvider>,
}

impl Intentions {
    pub fn new(mut rows: Vec<Intention>, allows_others: bool) -> Self {
        rows.sort_by_cached_key(|it| {
            (Reverse(it.precedence), it.source_name.clone(), it.destination_name.clone())
        });
        Self { rows, allows_others, providers: BTreeMap::new() }
    }

    /// Of those for one destination, the one that decides for `source`.
    pub fn deciding(&self, source: &str) -> Option<&Intention> {
        self.rows.iter().find(|intention| covers(&intention.source_name, source))
    }

    /// Without a request to judge, layer 7 permissions and JWT requirements deny.
    pub fn allows(&self, source: &str) -> bool {
        self.deciding(source).map_or(self.allows_others, Intention::allows_outright)
    }
}

/// Whether an intention's source or destination takes in this service.
pub fn covers(pattern: &str, service: &str) -> bool {
    pattern == WILDCARD || ServiceName::new(pattern) == ServiceName::new(service)
}

/// Strips `default/` and `default/default/`, which name the only namespace and partition.
pub fn service_in_default_namespace(text: &str) -> Result<&str, String> {
    let mut parts = text.rsplit('/');
    let name = parts.next().unwrap_or_default();
    parts.try_for_each(DefaultTenant::require).map(|()| name)
}

impl ServiceIntentions {
    pub fn normalize(&mut self, destination: &str) -> Result<(), String> {
        check_name(destination)?;
        if self.sources.is_empty() {
            return Err("At least one source is required; to have none, delete the entry".into());
        } else if destination == WILDCARD && !self.jwt.is_empty() {
            return Err("JWT needs one destination, not *".into());
        }
        self.jwt.validate()?;
        for source in &mut self.sources {
            let verdict = source.normalize(destination);
            verdict.map_err(|fault| format!("source {:.200?}: {fault}", source.name))?;
        }
        self.rank(destination)
    }

    /// Puts the sources in order of precedence.
    pub fn rank(&mut self, destination: &str) -> Result<(), String> {
        let mut names = BTreeSet::new();
        for source in &mut self.sources {
            let name = &source.name;
            if !names.insert(ServiceName::new(name)) {
                return Err(format!(
                    "duplicate intention found: the source {name:?} is defined more than once for \
                     {destination:?}; change the one that is there"
                ));
            }
            source.precedence = precedence(name, destination);
        }
        self.sources.sort_by_key(|source| Reverse(source.precedence));
        Ok(())
    }
}

fn precedence(source: &str, destination: &str) -> u8 {
    let of_destination = if destination == WILDCARD { 6 } else { 9 };
    of_destination - u8::from(source == WILDCARD)
}

impl IntentionSource {
    fn normalize(&mut self, destination: &str) -> Result<(), String> {
        check_name(&self.name)?;
        crate::meta::validate_meta_size(&self.legacy_meta).map_err(|invalid| invalid.message)?;
        if self.description.len() > MAX_DESCRIPTION_BYTES {
            return Err(format!("Description exceeds maximum length {MAX_DESCRIPTION_BYTES}"));
        }
        match (self.action, self.permissions.len()) {
            (Action::Unset, 0) => Err("Action must be set to 'allow' or 'deny'".into()),
            (_, 0) => Ok(()),
            (Action::Allow | Action::Deny, _) => {
                Err("Action must be omitted if Permissions are specified".into())
            }
            _ if destination == WILDCARD => Err("Permissions need one destination, not *".into()),
            (_, 1..=MAX_PERMISSIONS) => (self.permissions.iter_mut().enumerate())
                .try_for_each(|(position, it)| it.normalize().map_err(at("Permissions", position))),
            _ => Err(format!("it may have {MAX_PERMISSIONS} Permissions")),
        }
    }
}

impl HttpPermission {
    fn normalize(&mut self) -> Result<(), String> {
        if self.action == Action::Unset {
            Err("Action must be set to 'allow' or 'deny'".into())
        } else if is_default(&self.http) && self.jwt.is_empty() {
            Err("HTTP must match something: for all requests, give the PathPrefix /".into())
        } else if !self.http.query_param.is_empty()
            || [&self.http.path_exact, &self.http.path_prefix].iter().any(|it| it.contains('?'))
        {
            Err("an intention cannot match a QueryParam".into())
        } else {
            self.jwt.validate().and_then(|()| self.http.normalize())
        }
    }
}

impl Intention {
    pub fn allows_outright(&self) -> bool {
        self.action == Action::Allow && self.jwt.is_empty()
    }

    /// Whether its source's requests are allowed or denied one by one.
    pub fn judges_requests(&self) -> bool {
        self.action != Action::Deny && !self.allows_outright()
    }

    pub fn jwt_providers(&self) -> impl Iterator<Item = ServiceName> {
        let requirements = self.permissions.iter().map(|it| &it.jwt).chain([&self.jwt]);
        requirements.flat_map(|it| &it.providers).map(|it| ServiceName::new(&it.name))
    }

    pub fn source(&self) -> IntentionSource {
        IntentionSource {
            name: self.source_name.clone(),
            action: self.action,
            permissions: self.permissions.clone(),
            description: self.description.clone(),
            legacy_id: self.id.clone(),
            legacy_meta: self.meta.clone(),
            legacy_create_time: self.created_at,
            legacy_update_time: self.updated_at,
            ..IntentionSource::default()
        }
    }

    pub fn normalize(&mut self) -> Result<(), String> {
        check_name(&self.destination_name)?;
        let mut source = self.source();
        let verdict = source.normalize(&self.destination_name);
        self.permissions = source.permissions;
        verdict.map_err(|fault| format!("source {:.200?}: {fault}", source.name))
    }
}

impl ConfigEntry {
    /// Empty for any other kind.
    pub fn sources(&self) -> &[IntentionSource] {
        match &self.body {
            EntryBody::ServiceIntentions(intentions) => &intentions.sources,
            _ => &[],
        }
    }

    /// Empty for any other kind.
    pub fn jwt(&self) -> JwtRequirement {
        match &self.body {
            EntryBody::ServiceIntentions(intentions) => intentions.jwt.clone(),
            _ => JwtRequirement::default(),
        }
    }

    pub fn intentions(&self) -> impl Iterator<Item = Intention> {
        self.sources().iter().map(|source| Intention {
            id: source.legacy_id.clone(),
            description: source.description.clone(),
            source_name: source.name.clone(),
            destination_name: self.name.clone(),
            action: source.action,
            permissions: source.permissions.clone(),
            jwt: self.jwt(),
            meta: if source.legacy_id.is_empty() { &self.meta } else { &source.legacy_meta }
                .clone(),
            precedence: source.precedence,
            created_at: source.legacy_create_time,
            updated_at: source.legacy_update_time,
            create_index: self.create_index,
            modify_index: self.modify_index,
            ..Intention::default()
        })
    }
}
