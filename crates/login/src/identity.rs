//! Who logged in, as binding rules see it.

use std::collections::BTreeMap;

use tribune_filter::{Filter, Selectable, selectable};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    fields: Fields,
    /// What a bind name may use.
    variables: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Fields {
    Claims(Claims),
    Workload(Workload),
}

/// Mapped claims. One that the token lacks is absent, which Nomad's selectors rely on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Claims {
    pub values: BTreeMap<String, String>,
    pub lists: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Workload {
    account: ServiceAccount,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct ServiceAccount {
    namespace: String,
    name: String,
    uid: String,
}

selectable!(Claims { "value" => values, "list" => lists });
selectable!(Workload { "serviceaccount" => account });
selectable!(ServiceAccount { "namespace" => namespace, "name" => name, "uid" => uid });

impl Identity {
    /// Each of the `mapped` names is a variable, which is empty if the token lacks its claim.
    pub(crate) fn of_claims<'a>(claims: Claims, mapped: impl Iterator<Item = &'a String>) -> Self {
        let value = |name| claims.values.get(name).cloned().unwrap_or_default();
        let variables = mapped.map(|name| (format!("value.{name}"), value(name))).collect();
        Self { fields: Fields::Claims(claims), variables }
    }

    pub(crate) fn of_service_account(namespace: &str, name: &str, uid: &str) -> Self {
        let variables = [("namespace", namespace), ("name", name), ("uid", uid)]
            .map(|(field, value)| (format!("serviceaccount.{field}"), value.to_owned()));
        let account =
            ServiceAccount { namespace: namespace.into(), name: name.into(), uid: uid.into() };
        Self { fields: Fields::Workload(Workload { account }), variables: variables.into() }
    }

    /// The variables of bind names, such as `value.team`, with their values as they were sent.
    pub fn variables(&self) -> &BTreeMap<String, String> {
        &self.variables
    }

    /// A blank selector matches everyone.
    pub fn matches(&self, selector: &str) -> Result<bool, String> {
        fn test<T: Selectable>(fields: &T, selector: &str) -> Result<bool, String> {
            let filter = Filter::compile(selector).map_err(|error| error.to_string())?;
            Ok(filter.matches(fields))
        }
        match &self.fields {
            Fields::Claims(claims) => test(claims, selector),
            Fields::Workload(workload) => test(workload, selector),
        }
    }

    /// Replaces each `${variable}` with its value in lower case, as Consul does.
    pub fn interpolate(&self, template: &str) -> Result<String, String> {
        let (mut name, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once("${") {
            let (variable, after) =
                after.split_once('}').ok_or("a `${` is never closed; add the `}`")?;
            name.push_str(before);
            // ASCII only, or the Kelvin sign would become someone else's `k`.
            name.push_str(&self.variable(variable.trim())?.to_ascii_lowercase());
            rest = after;
        }
        Ok(name + rest)
    }

    fn variable(&self, name: &str) -> Result<&String, String> {
        self.variables.get(name).ok_or_else(|| {
            let known: Vec<_> = self.variables.keys().map(String::as_str).collect();
            let fix = match known.as_slice() {
                [] => "map a claim to it in the auth method's ClaimMappings".to_owned(),
                known => format!("the auth method has {}", known.join(", ")),
            };
            format!("unknown variable {name:?}; {fix}")
        })
    }
}
