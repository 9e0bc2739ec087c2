//! Feeds are answered from a real store. Each of `scenarios/*.json` has a proxy, other services and
//! config entries, and beside it the resources that they give. The Envoy suite sends the same
//! scenarios to Envoy.

use std::fs;
use std::path::Path;

use expect_test::expect_file;
use serde_json::{Value, json};
use tribune_mesh::Target;
use tribune_model::{
    Answer, CaRoots, ConfigEntry, Leaf, MeshRequest, MeshSettings, Node, Query, Request, Selection,
    ServiceName, Status, Subject, Via,
};
use tribune_seam::Shared;
use tribune_store::{Change, Command, State};

use super::*;
use crate::resources::{Kind, overrides};

struct World {
    state: State,
    inputs: Inputs,
}

impl World {
    fn of(scenario: &Value) -> Self {
        let surroundings = Surroundings {
            settings: MeshSettings { central_defaults: true, denies_by_default: false },
            datacenter: "dc1".into(),
            domains: vec!["consul".into()],
            own_addresses: Vec::new(),
        };
        let mut world = Self { state: State::default(), inputs: Inputs::new(surroundings, None) };
        for service in scenario["services"].as_array().into_iter().flatten() {
            let node = Node { name: "n1".into(), address: "127.0.0.1".into(), ..Node::default() };
            let service = Some(service_of(service));
            let registration = tribune_model::Registration {
                node,
                skip_node_update: false,
                service,
                checks: Vec::new(),
            };
            world.write(Request::Register(Box::new(registration)));
        }
        scenario["entries"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|entry| world.set_entry(entry));
        world.register(&scenario["proxy"]);
        world
    }

    fn write(&mut self, request: Request) {
        let command =
            Command { now_ms: 0, id: None, facts: Vec::new(), change: Change::Request(request) };
        self.state.apply(command).outcome.unwrap();
    }

    fn set_entry(&mut self, document: &Value) {
        let entry = ConfigEntry::from_document(document.as_object().cloned().unwrap()).unwrap();
        self.write(Request::Mesh(Box::new(MeshRequest::SetEntry { entry, expected: None })));
    }

    fn register(&mut self, proxy: &Value) {
        self.inputs.register(Registration::of(Arc::new(service_of(proxy)), Vec::new()).unwrap());
    }

    fn bring(&self, feed: &Feed) -> Brought {
        let instances = |name: &ServiceName, via| Query::Instances {
            service: name.clone(),
            tags: Vec::new(),
            worst: Status::Warning,
            selection: Selection { via, ..Selection::default() },
        };
        let read = |query: &Query| self.state.read(query).unwrap().answer;
        Brought::Answer(Shared::new(match feed {
            Feed::Read(Query::CaRoots) => Answer::CaRoots(Arc::new(CaRoots {
                trust_domain: "t.consul".into(),
                ..CaRoots::default()
            })),
            Feed::Read(query) => read(query),
            Feed::Instances(Origin::Mesh(Target::Service(name))) => {
                read(&instances(name, Via::Mesh))
            }
            Feed::Instances(Origin::Catalog(name)) => read(&instances(name, Via::Direct)),
            Feed::Instances(_) => Answer::QueryResult(None),
            Feed::Leaf(subject) => {
                let (Subject::Service(name) | Subject::Ingress { service: name, .. }) = subject
                else {
                    panic!("{subject:?}")
                };
                let chain = format!("{subject:?}").replace('"', "");
                return Brought::Leaf(Arc::new(Leaf {
                    service: name.to_string(),
                    chain,
                    ..Leaf::default()
                }));
            }
        }))
    }

    /// Answers every feed but `withheld`, until no more is asked. Returns all that it is told.
    fn settle(&mut self, withheld: Option<&Feed>) -> Vec<String> {
        let mut said = Vec::new();
        loop {
            for feed in
                self.inputs.feeds().clone().into_iter().filter(|feed| Some(feed) != withheld)
            {
                let brought = self.bring(&feed);
                self.inputs.learn(feed, brought);
            }
            let Some(Replanned { fault, caveats }) = self.inputs.replan() else { return said };
            said.extend(fault.into_iter().chain(caveats));
        }
    }

    fn versions(&self, kind: Kind) -> Vec<String> {
        self.inputs.resources().unwrap()[kind].values().map(|it| it.version.clone()).collect()
    }
}

fn service_of(given: &Value) -> Service {
    let mut service: Service = serde_json::from_value(given.clone()).unwrap();
    service.normalize().map(|()| service).unwrap()
}

/// Whatever fits on a line is kept on one.
fn outline(value: &Value, indent: usize) -> String {
    let (flat, next) =
        (value.to_string().replace("type.googleapis.com/", ""), format!("\n{:indent$}", ""));
    match value {
        _ if indent + flat.len() <= 120 => format!(" {flat}"),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, it)| format!("{next}{key}:{}", outline(it, indent + 1)))
            .collect(),
        Value::Array(items) => {
            items.iter().map(|it| format!("{next}-{}", outline(it, indent + 1))).collect()
        }
        _ => format!(" {flat}"),
    }
}

fn scenarios() -> impl Iterator<Item = (std::path::PathBuf, Value)> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios")).unwrap();
    let paths =
        files.map(|file| file.unwrap().path()).filter(|path| path.extension().unwrap() == "json");
    paths.map(|path| (path.clone(), serde_json::from_slice(&fs::read(path).unwrap()).unwrap()))
}

#[test]
fn each_scenario_gives_the_resources_that_are_beside_it() {
    for (path, scenario) in scenarios() {
        let mut world = World::of(&scenario);
        let mut text: String =
            world.settle(None).iter().map(|line| format!("# {line}\n")).collect();
        for kind in Kind::ALL {
            for resource in world.inputs.resources().unwrap()[kind].values() {
                text +=
                    &format!("{}:{}\n", kind.name(), outline(&overrides::show(&resource.body), 1));
            }
        }
        expect_file![path.with_extension("txt")].assert_eq(&text);
    }
}

#[test]
fn the_same_inputs_give_the_same_versions() {
    for (path, scenario) in scenarios() {
        let [one, other] = [(); 2].map(|()| {
            let mut world = World::of(&scenario);
            world.settle(None);
            Kind::ALL.map(|kind| world.versions(kind))
        });
        assert_eq!(one, other, "{path:?}");
    }
}

#[test]
fn nothing_is_sent_until_everything_is_known() {
    for (path, scenario) in scenarios() {
        let mut complete = World::of(&scenario);
        complete.settle(None);
        for feed in complete.inputs.feeds() {
            let mut world = World::of(&scenario);
            world.settle(Some(feed));
            assert!(world.inputs.resources().is_none(), "{path:?} without {feed:?}");
            world.settle(None);
            assert_eq!(world.versions(Kind::Listener), complete.versions(Kind::Listener));
        }
    }
}

#[test]
fn intentions_reach_a_proxy_whose_new_registration_cannot_run() {
    let sidecar = |config| json!({"Service": "p", "Kind": "connect-proxy", "Port": 1, "Proxy": {"DestinationServiceName": "web", "Config": config}});
    let mut world = World::of(&json!({"proxy": sidecar(json!({}))}));
    world.settle(None);
    let before = world.versions(Kind::Listener);
    world.register(&sidecar(json!({"envoy_local_cluster_json": r#"{"nam": "a"}"#})));
    assert!(matches!(&world.settle(None)[..], [fault] if fault.contains("'nam'")));
    assert_eq!(world.versions(Kind::Listener), before);
    world.set_entry(&json!({"Kind": "service-intentions", "Name": "web", "Sources": [{"Name": "db", "Action": "allow"}]}));
    assert_eq!(world.settle(None), [""; 0]);
    assert_ne!(world.versions(Kind::Listener), before);
}
