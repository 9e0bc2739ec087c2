//! What the servers hold, and the right answer to each question about it.

use std::collections::BTreeSet;
use std::thread;

use tribune_testkit::{Agent, Dns, Http, Value, json};

const NODES: usize = 1000;
pub const SERVICES: usize = 500;
const INSTANCES_PER_SERVICE: usize = 20;
const KEYS: usize = 1000;
pub const VALUE_BYTES: usize = 100;

/// A reply over UDP without EDNS holds this many of a service's instances.
const DNS_ANSWERS: usize = 3;
const WRITERS: usize = 32;

/// A path, and the body that answers it.
pub type Exchange = (String, Vec<u8>);

struct Instance {
    service: usize,
    node: usize,
}

impl Instance {
    fn all_of(service: usize) -> impl Iterator<Item = Self> {
        let first = service * INSTANCES_PER_SERVICE;
        (first..first + INSTANCES_PER_SERVICE).map(move |n| Self { service, node: n % NODES })
    }

    /// Nothing connects to these.
    fn address(&self) -> String {
        format!("127.1.{}.{}", self.node / 250, self.node % 250 + 1)
    }

    fn port(&self) -> usize {
        10_000 + self.service
    }
}

pub fn register(http: &Http) {
    thread::scope(|scope| {
        for writer in 0..WRITERS {
            scope.spawn(move || {
                for instance in (writer..SERVICES).step_by(WRITERS).flat_map(Instance::all_of) {
                    register_instance(http, &instance);
                }
                for key in (writer..KEYS).step_by(WRITERS) {
                    http.put(&format!("/v1/kv/read/{key}"), value(key)).ok();
                }
            });
        }
    });
}

fn register_instance(http: &Http, instance: &Instance) {
    let name = format!("svc-{}", instance.service);
    let registration = json!({
        "Node": format!("node-{}", instance.node),
        "Address": instance.address(),
        "Service": {"Service": name, "Port": instance.port(), "Tags": ["v1"]},
        "Check": check(&name, instance.node, ""),
    });
    http.put("/v1/catalog/register", registration).ok();
}

pub fn check(service: &str, node: usize, output: &str) -> Value {
    json!({
        "Node": format!("node-{node}"),
        "CheckID": format!("service:{service}"),
        "Name": "alive",
        "ServiceID": service,
        "Status": "passing",
        "Output": output,
    })
}

/// Consecutive numbers are of different services.
pub fn change_check(http: &Http, number: usize, output: &str) {
    let (service, position) = (number % SERVICES, number / SERVICES % INSTANCES_PER_SERVICE);
    let (name, node) =
        (format!("svc-{service}"), (service * INSTANCES_PER_SERVICE + position) % NODES);
    let check = check(&name, node, output);
    http.put(
        "/v1/catalog/register",
        json!({"Node": format!("node-{node}"), "SkipNodeUpdate": true, "Check": check}),
    )
    .ok();
}

/// With as many records for each name as a reply holds.
pub fn zone() -> String {
    let mut zone = "consul. 0 SOA ns.consul. hostmaster.consul. 1 3600 600 86400 0\n".to_owned();
    for instance in (0..SERVICES).flat_map(|service| Instance::all_of(service).take(DNS_ANSWERS)) {
        let (name, address, port) =
            (dns_name(instance.service), instance.address(), instance.port());
        let node = format!("node-{}.node.dc1.consul.", instance.node);
        zone += &format!(
            "{name} 0 A {address}\n{name} 0 SRV 1 1 {port} {node}\n{node} 0 A {address}\n"
        );
    }
    zone
}

fn value(key: usize) -> String {
    format!("{key:0VALUE_BYTES$}")
}

/// Reads every service's health and checks each instance in it.
pub fn verified_health(http: &Http) -> Vec<Exchange> {
    let verify = |service| {
        let path = format!("/v1/health/service/svc-{service}?passing");
        let reply = http.get(&path).ok();
        let entries = reply.json().as_array().cloned().unwrap_or_default();
        let mut found: Vec<_> = entries
            .iter()
            .map(|e| json!([e["Node"]["Address"], e["Service"]["Port"], e["Checks"][0]["Status"]]))
            .map(|entry| entry.to_string())
            .collect();
        let mut expected: Vec<_> = Instance::all_of(service)
            .map(|instance| json!([instance.address(), instance.port(), "passing"]).to_string())
            .collect();
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{path}");
        (path, reply.body)
    };
    (0..SERVICES).map(verify).collect()
}

pub fn verified_keys(http: &Http) -> Vec<Exchange> {
    let verify = |key| {
        let path = format!("/v1/kv/read/{key}");
        assert_eq!(http.get(&format!("{path}?raw")).ok().text(), value(key), "{path}");
        let reply = http.get(&path).ok();
        assert_eq!(reply.json()[0]["Key"], format!("read/{key}"), "{path}");
        (path, reply.body)
    };
    (0..KEYS).map(verify).collect()
}

pub fn dns_name(service: usize) -> String {
    format!("svc-{service}.service.consul.")
}

pub fn verify_dns(agent: &Agent) {
    for service in 0..SERVICES {
        for record_type in ["A", "SRV"] {
            let right = dns_is_right(Dns::new(agent.dns_addr()), service, record_type);
            assert!(right, "wrong {record_type} records for {}", dns_name(service));
        }
    }
}

pub fn dns_is_right(dns: Dns, service: usize, record_type: &str) -> bool {
    let record = |instance: Instance| match record_type {
        "SRV" => format!("1 1 {} node-{}.node.dc1.consul.", instance.port(), instance.node),
        _ => instance.address(),
    };
    let possible: BTreeSet<_> = Instance::all_of(service).map(record).collect();
    let answers = BTreeSet::from_iter(dns.query(&dns_name(service), record_type).answers());
    answers.len() == DNS_ANSWERS && answers.is_subset(&possible)
}
