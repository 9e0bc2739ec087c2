//! A Gateway: whether it is accepted, and what it becomes once its routes have attached.

use serde_json::{Value, json};
use tribune_model::{ApiGateway, ConfigEntry, EntryBody, ServiceName, is_dns_label};

use super::super::api::{self, ClassConfig};
use super::super::kinds::Kind;
use super::super::objects::Object;
use super::super::status::{Fault, because, condition, fault, items};
use super::listener::Listener;
use super::workloads::Workloads;
use super::{Context, Outcome};
use crate::mirror::Key;

pub struct Gateway<'a> {
    pub key: &'a Key,
    object: &'a Object,
    accepted: Result<(api::Gateway, &'a ClassConfig), Fault>,
    /// Empty unless it is accepted.
    pub listeners: Vec<Listener>,
}

impl<'a> Gateway<'a> {
    /// `rival` is another that had its name first.
    pub fn new(
        key: &'a Key,
        object: &'a Object,
        config: &'a Result<ClassConfig, Fault>,
        rival: Option<&Key>,
        context: &Context,
    ) -> Self {
        let accepted = objection(key, object, rival, context).and_then(|()| {
            let config = config.as_ref().map_err(Fault::clone)?;
            Ok((object.read::<api::Gateway>().map_err(because("Invalid"))?, config))
        });
        let listeners = accepted
            .as_ref()
            .map(|(spec, config)| Listener::all(&spec.listeners, key, config, context));
        Self { key, object, listeners: listeners.unwrap_or_default(), accepted }
    }

    pub fn is_accepted(&self) -> bool {
        self.accepted.is_ok()
    }

    pub fn finish(self, context: &Context) -> Outcome {
        let mut outcome = Outcome::of(Kind::Gateway, self.key, self.object, Value::Null);
        let accepted = self.fill(&mut outcome, context);
        let addresses =
            context.objects.get(Kind::Service, self.key).map(addresses).unwrap_or_default();
        let deployment = context.objects.get(Kind::Deployment, self.key);
        let programmed = match &accepted {
            Err(_) => fault("Invalid", "it is not accepted"),
            _ if deployment
                .is_none_or(|it| it.status["availableReplicas"].as_u64().unwrap_or(0) == 0) =>
            {
                fault("Pending", "its Deployment has no pod that is ready")
            }
            _ if addresses.is_empty() => fault(
                "AddressNotAssigned",
                "its Service has no address: without a load balancer, set the class's serviceType to NodePort",
            ),
            Ok(()) => Ok(()),
        };
        outcome.status = json!({
            "addresses": addresses,
            "conditions": [condition("Accepted", accepted.err().as_ref()), condition("Programmed", programmed.err().as_ref())],
            "listeners": Vec::from_iter(self.listeners.iter().map(Listener::status)),
        });
        outcome
    }

    fn fill(&self, outcome: &mut Outcome, context: &Context) -> Result<(), Fault> {
        let (spec, config) = self.accepted.as_ref().map_err(Fault::clone)?;
        let accepted = Vec::from_iter(self.listeners.iter().filter(|it| it.accepted.is_ok()));
        if accepted.is_empty() {
            return fault("ListenersNotValid", "none of its listeners is accepted");
        }
        let workloads = Workloads {
            key: self.key,
            gateway: self.object,
            infrastructure: &spec.infrastructure,
            config,
            listeners: &accepted,
            context,
        };
        outcome.workloads = workloads.all();
        let certificates = accepted.iter().flat_map(|it| it.certificates.iter().flatten());
        outcome.entries.extend(certificates.map(|it| it.entry()));
        let listeners = Vec::from_iter(accepted.iter().filter_map(|it| it.in_entry()));
        if !listeners.is_empty() {
            let body = EntryBody::ApiGateway(ApiGateway { listeners, ..ApiGateway::default() });
            outcome.entries.push(ConfigEntry::new(&self.key.name, body));
        }
        Ok(())
    }
}

fn objection(
    key: &Key,
    object: &Object,
    rival: Option<&Key>,
    context: &Context,
) -> Result<(), Fault> {
    let is_for_it = |(own, policy): &(&Key, &Object)| {
        let target = &policy.spec["targetRef"];
        let namespace = target["namespace"].as_str().filter(|it| !it.is_empty());
        target["name"] == key.name && namespace.unwrap_or(&own.namespace) == key.namespace
    };
    if let Some(reason) = context.settings.objection_to_gateways(&key.namespace) {
        fault("Invalid", format!("it cannot be in the mesh, since {reason}"))
    } else if let Some(rival) = rival {
        fault(
            "Invalid",
            format!(
                "the Gateway {rival} has its name, and the mesh has no namespaces: rename this one"
            ),
        )
    } else if !is_dns_label(&key.name) || key.name.starts_with(char::is_numeric) {
        fault(
            "Invalid",
            "its Service takes its name, so give it up to 63 letters, digits and dashes, with a letter first",
        )
    } else if context.foreign_gateways.contains(&ServiceName::new(&key.name)) {
        fault(
            "Invalid",
            "an api-gateway entry of its name is managed elsewhere: delete that, or rename this",
        )
    } else if context.objects.all(Kind::GatewayPolicy).iter().any(is_for_it) {
        fault(
            "Invalid",
            "a GatewayPolicy asks for JWT checks, which tribune does not have: delete that to open it without them",
        )
    } else if !object.spec["addresses"].is_null() {
        fault("UnsupportedAddress", "its Service gives it its addresses: remove spec.addresses")
    } else {
        Ok(())
    }
}

fn addresses(service: &Object) -> Vec<Value> {
    let address = |kind, value: &Value| Some(json!({"type": kind, "value": value.as_str()?}));
    if service.spec["type"] != "LoadBalancer" {
        return Vec::from_iter(address("IPAddress", &service.spec["clusterIP"]));
    }
    let balancers = items(&service.status["loadBalancer"]["ingress"]);
    balancers
        .filter_map(|it| address("IPAddress", &it["ip"]).or(address("Hostname", &it["hostname"])))
        .collect()
}
