//! A real store behind the seam, filled from text.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use tribune_model::{
    Call, Check, Error, Index, Node, Outcome, Query, Registration, Request, Response, Result,
    Service, ServicePort, Weights,
};
use tribune_seam::{Caller, Cluster, Freshness, Reply, Shared};
use tribune_store::{Admission, Change, Command, State, admit};

/// A server that has lost its leader, so that only stale reads succeed.
#[derive(Default)]
pub struct Catalog {
    state: State,
    /// Shared as a server shares them, so that tests meet the records kept with an answer.
    answers: Mutex<HashMap<Query, Arc<Shared>>>,
}

impl Catalog {
    /// Each line is one of these, and a service runs on the node above it:
    ///
    /// ```text
    /// node NAME ADDRESS [TAG=ADDRESS] [meta.KEY=VALUE]
    /// service NAME PORT [address=A] [tags=T,T] [status=S] [weights=P/W] [port.NAME=PORT]
    /// query JSON
    /// ```
    pub fn parse(text: &str) -> Self {
        let (mut catalog, mut host) = (Self::default(), Node::default());
        for (id, line) in text.lines().enumerate() {
            let registration = match line.split_whitespace().collect::<Vec<_>>()[..] {
                [] => continue,
                ["query", json] => {
                    catalog.apply(Request::CreateQuery(serde_json::from_str(json).unwrap()));
                    continue;
                }
                ["node", name, address, ref options @ ..] => {
                    host = node(name, address, options);
                    Registration::default()
                }
                ["service", name, port, ref options @ ..] => instance(id, name, port, options),
                _ => panic!("not part of a catalog: {line}"),
            };
            let registration = Registration { node: host.clone(), ..registration };
            catalog.apply(Request::Register(Box::new(registration)));
        }
        catalog
    }

    fn apply(&mut self, mut request: Request) {
        let new_id = || format!("{:08x}-0000-0000-0000-000000000000", rand::random::<u32>());
        let admission = Admission { datacenter: "dc1", session_ttl_min: Duration::ZERO, new_id };
        admit(&mut request, &admission).unwrap();
        self.state.apply(Command::new(0, Change::Request(request))).outcome.unwrap();
    }
}

fn node(name: &str, address: &str, options: &[&str]) -> Node {
    let mut node = Node { name: name.into(), address: address.into(), ..Node::default() };
    for (key, value) in options.iter().map(|option| option.split_once('=').unwrap()) {
        match key.strip_prefix("meta.") {
            Some(key) => node.meta.get_or_insert_default().insert(key.into(), value.into()),
            None => node.tagged_addresses.get_or_insert_default().insert(key.into(), value.into()),
        };
    }
    node
}

fn instance(id: usize, name: &str, port: &str, options: &[&str]) -> Registration {
    let (id, port) = (id.to_string(), port.parse().unwrap());
    let mut service = Service { id: id.clone(), name: name.into(), port, ..Service::default() };
    let mut checks = Vec::new();
    for (key, value) in options.iter().map(|option| option.split_once('=').unwrap()) {
        match key {
            "address" => service.address = value.into(),
            "tags" => service.tags = value.split(',').map(String::from).collect(),
            "status" => checks.push(Check {
                id: id.clone(),
                service_id: id.clone(),
                status: serde_json::from_value(value.into()).unwrap(),
                ..Check::default()
            }),
            "weights" => {
                let (passing, warning) = value.split_once('/').unwrap();
                service.weights = Weights {
                    passing: passing.parse().unwrap(),
                    warning: warning.parse().unwrap(),
                };
            }
            _ => {
                let (name, number) = (key.strip_prefix("port.").unwrap(), value.parse().unwrap());
                let default = number == port;
                service.ports.push(ServicePort { name: name.into(), port: number, default });
            }
        }
    }
    Registration { service: Some(service), checks, ..Registration::default() }
}

#[async_trait]
impl Cluster for Catalog {
    async fn read(&self, caller: &Caller, query: &Query) -> Result<Reply> {
        if let Some(other) = &caller.datacenter {
            return Err(Error::UnknownDatacenter(other.clone()));
        } else if !matches!(caller.freshness, Freshness::Stale { .. }) {
            return Err(Error::NoLeader);
        }
        let reading = self.state.read(query)?;
        let mut answers = self.answers.lock().unwrap();
        let shared = answers.entry(query.clone()).or_insert(Shared::new(reading.answer)).clone();
        let (index, last_contact) = (reading.index, Duration::ZERO);
        Ok(Reply {
            index,
            shared,
            reused: false,
            filtered: false,
            known_leader: false,
            last_contact,
        })
    }

    async fn watch(&self, _: &Caller, _: &Query, _: Index, _: Duration) -> Result<Reply> {
        panic!("DNS only reads")
    }

    async fn write(&self, _: &Caller, _: Request) -> Result<Outcome> {
        panic!("DNS only reads")
    }

    async fn call(&self, _: &Caller, _: Call) -> Result<Response> {
        panic!("DNS only reads")
    }
}
