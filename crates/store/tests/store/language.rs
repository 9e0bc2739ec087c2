//! A line is a verb, its arguments, and `name=value` options. Lists take commas, and `''` is empty.
//! `at=SECONDS` sets a command's clock.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde_json::json;
use tribune_model::*;
use tribune_store::{Authority, Change, Command, MeshChange};

struct Line<'a> {
    words: Vec<&'a str>,
    options: BTreeMap<&'a str, &'a str>,
}

impl<'a> Line<'a> {
    fn new(text: &'a str) -> Self {
        let words = text.split_whitespace();
        Self {
            options: words.clone().filter_map(|word| word.split_once('=')).collect(),
            words: words.filter(|word| !word.contains('=')).collect(),
        }
    }

    fn word(&self, at: usize) -> String {
        self.words.get(at).filter(|word| **word != "''").copied().unwrap_or_default().into()
    }

    fn node(&self, at: usize) -> NodeName {
        NodeName::new(&self.word(at))
    }

    fn service(&self, at: usize) -> ServiceName {
        ServiceName::new(&self.word(at))
    }

    fn get<T: FromStr + Default>(&self, name: &str) -> T {
        self.options.get(name).map(|text| text.parse().ok().unwrap()).unwrap_or_default()
    }

    fn list(&self, name: &str) -> Vec<String> {
        self.options.get(name).iter().flat_map(|list| list.split(',')).map(String::from).collect()
    }

    fn meta(&self, name: &str) -> Meta {
        let pair = |pair: String| pair.split_once(':').map(|(k, v)| (k.into(), v.into()));
        self.list(name).into_iter().filter_map(pair).collect()
    }
}

pub fn command(text: &str) -> Command {
    let line = Line::new(text);
    let change = match line.words[0] {
        "prune" => Change::Prune { up_to: line.word(1).parse().unwrap() },
        "authority" => {
            let roots = CaRoots {
                trust_domain: line.word(1),
                roots: vec![CaRoot::default()],
                ..CaRoots::default()
            };
            let authority = Box::new(Authority {
                roots: roots.into(),
                private_key: Secret("key".into()),
                config: CaConfig::built_in(Opaque::new()).into(),
                longest_leaf: std::time::Duration::from_secs(3600),
                modify_index: 0,
            });
            Change::Mesh(MeshChange::ReplaceAuthority { authority, expected: line.get("index") })
        }
        "others" => Change::Mesh(MeshChange::AllowOthers(line.word(1) == "allow")),
        "assign" | "entry" | "-entry" | "intention" | "update-intention" | "-intention" => {
            Change::Request(Request::Mesh(Box::new(mesh_request(&line))))
        }
        "autopilot" => Change::Request(Request::SetAutopilot {
            config: Box::new(AutopilotConfig {
                min_quorum: line.get("quorum"),
                ..Default::default()
            }),
            expected: Some(line.get("index")),
        }),
        "txn" => Change::Request(Request::Txn(text[3..].split(';').map(txn_op).collect())),
        _ => Change::Request(request(&line)),
    };
    let sequence = line.get("sequence");
    let id = (sequence > 0).then_some(WriteId { origin: 1, sequence, oldest_open: 1 });
    Command { now_ms: line.get::<u64>("at") * 1000, id, facts: Vec::new(), change }
}

fn request(line: &Line) -> Request {
    let register = |skip_node_update, service, checks| {
        Request::Register(Box::new(Registration {
            node: node(line),
            skip_node_update,
            service,
            checks,
        }))
    };
    match line.words[0] {
        "node" => register(false, None, vec![]),
        "service" => register(true, Some(service(line)), vec![]),
        "check" => register(true, None, vec![check(line)]),
        "-node" => Request::DeregisterNode(line.node(1)),
        "-service" => Request::DeregisterService { node: line.node(1), id: line.word(2) },
        "-check" => Request::DeregisterCheck { node: line.node(1), id: line.word(2) },
        "session" => Request::CreateSession(Box::new(session(line))),
        "-session" => Request::DestroySession(line.word(1)),
        "query" => Request::CreateQuery(Box::new(prepared(line))),
        "update-query" => Request::UpdateQuery(Box::new(prepared(line))),
        "-query" => Request::DeleteQuery(line.word(1)),
        "coordinate" => {
            let mut coord = Coordinate::origin();
            coord.vec[0] = line.word(2).parse().unwrap();
            Request::UpdateCoordinate(Box::new(NodeCoordinate {
                node: line.word(1),
                coord,
                ..Default::default()
            }))
        }
        _ => Request::Kv(kv(line)),
    }
}

fn mesh_request(line: &Line) -> MeshRequest {
    let expected = line.options.get("index").map(|index| index.parse().unwrap());
    let id: String = line.get("id");
    let intention = || Intention {
        id: line.get("id"),
        source_name: line.word(1),
        destination_name: line.word(2),
        action: line.word(3).parse().unwrap(),
        ..Intention::default()
    };
    match line.words[0] {
        "assign" => MeshRequest::AssignAddresses {
            service: line.service(1),
            addresses: line.words[2..].iter().map(|ip| ip.parse().unwrap()).collect(),
        },
        "entry" => MeshRequest::SetEntry { entry: entry(line), expected },
        "-entry" => {
            let (kind, name) = (line.word(1).parse().unwrap(), line.service(2));
            MeshRequest::DeleteEntry { kind, name, expected }
        }
        "intention" if id.is_empty() => MeshRequest::SetIntention(intention()),
        "intention" => MeshRequest::CreateIntention(intention()),
        "update-intention" => MeshRequest::UpdateIntention(intention()),
        _ => MeshRequest::DeleteIntention(intention_key(line)),
    }
}

fn intention_key(line: &Line) -> IntentionKey {
    match line.options.get("id") {
        Some(id) => IntentionKey::Id(id.to_string()),
        None => IntentionKey::Names { source: line.service(1), destination: line.service(2) },
    }
}

fn entry(line: &Line) -> ConfigEntry {
    let protocol: Protocol = line.get("protocol");
    let source = |(name, action): (String, String)| IntentionSource {
        name,
        action: action.parse().unwrap(),
        ..IntentionSource::default()
    };
    let body = match line.word(1).parse().unwrap() {
        EntryKind::ProxyDefaults => EntryBody::ProxyDefaults(ProxyDefaults {
            config: Opaque::from_iter([("protocol".into(), protocol.as_str().into())]),
            ..ProxyDefaults::default()
        }),
        EntryKind::ServiceDefaults => {
            EntryBody::ServiceDefaults(Box::new(ServiceDefaults { protocol, ..Default::default() }))
        }
        EntryKind::ServiceIntentions => EntryBody::ServiceIntentions(ServiceIntentions {
            sources: line.meta("from").into_iter().map(source).collect(),
            ..Default::default()
        }),
        EntryKind::Mesh => EntryBody::Mesh(MeshDefaults::default()),
        _ => return entry_leading_to(line, &line.get::<String>("to")),
    };
    ConfigEntry::new(line.word(2), body)
}

fn entry_leading_to(line: &Line, to: &str) -> ConfigEntry {
    let (kind, services) = (line.word(1), json!([{"Name": to}]));
    let listener =
        json!({"Port": 1, "Protocol": line.get::<Protocol>("protocol"), "Services": services});
    let (key, value) = match kind.parse().unwrap() {
        EntryKind::ServiceSplitter => ("Splits", json!([{"Weight": 100, "Service": to}])),
        EntryKind::ServiceResolver => ("Redirect", json!({"Service": to})),
        EntryKind::IngressGateway => ("Listeners", json!([listener])),
        _ => ("Services", services),
    };
    let document = json!({"Kind": kind, "Name": line.word(2), key: value});
    ConfigEntry::from_document(serde_json::from_value(document).unwrap()).unwrap()
}

/// A verb on keys, `-session`, or a catalog verb and its subject, as in `node:cas`.
fn txn_op(text: &str) -> TxnOp {
    let line = &Line::new(text);
    match line.words[0].split_once(':').map(|(subject, verb)| (subject, verb.parse().unwrap())) {
        Some(("node", verb)) => TxnOp::Node(NodeOp { verb, node: node(line).into() }),
        Some(("service", verb)) => {
            TxnOp::Service(ServiceOp { verb, node: line.word(1), service: service(line).into() })
        }
        Some((_, verb)) => TxnOp::Check(CheckOp { verb, check: check(line).into() }),
        None if line.words[0] == "-session" => {
            TxnOp::Session(SessionOp { verb: SessionVerb::Delete, session: session(line).into() })
        }
        None => TxnOp::Kv(kv(line)),
    }
}

/// `id=7` stands for a UUID of sevens.
fn uuid(digit: &str) -> String {
    [8, 4, 4, 4, 12].map(|length| digit.repeat(length)).join("-")
}

fn node(line: &Line) -> Node {
    Node {
        id: line.options.get("id").map(|digit| uuid(digit)).unwrap_or_default(),
        name: line.word(1),
        address: line.options.get("ip").copied().unwrap_or("10.0.0.1").into(),
        meta: Some(line.meta("meta")).filter(|meta| !meta.is_empty()),
        modify_index: line.get("index"),
        ..Node::default()
    }
}

/// An instance of `web` unless `name` says otherwise.
fn service(line: &Line) -> Service {
    let proxy = line.options.get("for").map(|name| Proxy {
        destination_service_name: name.to_string(),
        transparent_proxy: TransparentProxy {
            dialed_directly: line.get("direct"),
            ..Default::default()
        },
        ..Proxy::default()
    });
    let cluster_ip = line
        .options
        .get("cluster-ip")
        .map(|ip| ServiceAddress { address: ip.to_string(), port: 80 });
    Service {
        kind: if proxy.is_some() { ServiceKind::ConnectProxy } else { line.get("kind") },
        proxy: proxy.map(Box::new),
        tagged_addresses: cluster_ip.map(|it| (CLUSTER_ADDRESS.into(), it)).into_iter().collect(),
        connect: ServiceConnect { native: line.get("native"), ..ServiceConnect::default() },
        id: line.word(2),
        name: line.options.get("name").copied().unwrap_or("web").into(),
        tags: line.list("tags"),
        address: line.get("address"),
        port: line.get("port"),
        meta: Some(line.meta("service-meta")).filter(|meta| !meta.is_empty()),
        modify_index: line.get("index"),
        ..Service::default()
    }
}

fn check(line: &Line) -> Check {
    let follows = line
        .options
        .get("follows")
        .map(|name| ExternalCheck { session_name: name.to_string(), ..Default::default() });
    Check {
        node: line.word(1),
        id: line.word(2),
        status: line.word(3).parse().unwrap(),
        service_id: line.get("of"),
        output: line.get("output"),
        kind: if follows.is_some() { "session" } else { "" }.into(),
        definition: follows.map(Box::new),
        modify_index: line.get("index"),
        ..Check::default()
    }
}

fn kv(line: &Line) -> KvOp {
    KvOp {
        value: line.word(2).into(),
        flags: line.get("flags"),
        index: line.get("index"),
        session: line.get("session"),
        ..KvOp::new(line.words[0].parse().unwrap(), line.word(1))
    }
}

fn session(line: &Line) -> Session {
    Session {
        id: line.word(1),
        node: line.word(2),
        name: line.get("name"),
        lock_delay_nanos: line.get::<u64>("delay") * 1_000_000_000,
        behavior: line.get("behavior"),
        ttl: line.get("ttl"),
        node_checks: line.list("checks"),
        ..Session::default()
    }
}

fn prepared(line: &Line) -> PreparedQuery {
    PreparedQuery {
        id: line.word(1),
        name: line.get("name"),
        session: line.get("session"),
        template: QueryTemplate {
            kind: if line.options.contains_key("template") { "name_prefix_match" } else { "" }
                .into(),
            regexp: line.get("template"),
            remove_empty_tags: line.get("remove-empty"),
        },
        service: ServiceQuery {
            service: line.word(2),
            only_passing: line.get("passing"),
            ignore_check_ids: line.list("ignore"),
            near: line.get("near"),
            tags: line.list("tags"),
            node_meta: line.meta("meta"),
            service_meta: line.meta("service-meta"),
            failover: Failover { datacenters: line.list("failover"), ..Failover::default() },
            ..ServiceQuery::default()
        },
        ..PreparedQuery::default()
    }
}

pub fn query(text: &str) -> Query {
    let line = Line::new(text);
    let (subject, filter) = (line.word(1), line.get::<String>("filter"));
    let node = NodeName::new(&line.options.get("id").map_or(subject.clone(), |digit| uuid(digit)));
    let (service, tags) = (ServiceName::new(&subject), line.list("tags"));
    let near = line.options.get("near").map(|node| NodeName::new(node));
    let (mesh, central_defaults) = (line.get("mesh"), line.get("merged"));
    let selection = Selection {
        node_meta: line.meta("meta"),
        filter: filter.clone(),
        near,
        via: match line.options.get("via") {
            Some(_) => Via::Ingress,
            None if mesh => Via::Mesh,
            None => Via::Direct,
        },
        central_defaults,
    };
    match (line.words[0], subject.is_empty()) {
        ("nodes", _) => Query::Nodes(selection),
        ("node", _) => Query::Node(node),
        ("node-services", _) => Query::NodeServices { node, filter, central_defaults },
        ("services", _) => Query::Services(selection),
        ("placements", _) => Query::Placements { service, tags, selection },
        ("health", _) => Query::Instances { service, tags, worst: line.get("worst"), selection },
        ("checks", true) => Query::Checks(CheckScope::All, selection),
        ("checks", false) => Query::Checks(CheckScope::Status(subject.parse().unwrap()), selection),
        ("node-checks", _) => Query::Checks(CheckScope::Node(node), selection),
        ("service-checks", _) => Query::Checks(CheckScope::Service(service), selection),
        ("owner", _) => Query::AddressOwner(subject.parse().unwrap()),
        ("key", _) => Query::Key(subject),
        ("tree", _) => Query::Tree(subject),
        ("keys", _) => Query::Keys { prefix: subject, separator: line.word(2) },
        ("sessions", true) => Query::Sessions(SessionScope::All),
        ("sessions", false) => Query::Sessions(SessionScope::Node(node)),
        ("session", _) => Query::Sessions(SessionScope::Id(subject)),
        ("queries", all) => Query::PreparedQueries((!all).then_some(subject)),
        ("explain", _) => Query::Explain(subject),
        ("execute", _) => {
            let ip = line.options.get("ip").map(|ip| ip.parse().unwrap());
            let source = QuerySource { agent: line.get("agent"), near: line.get("near"), ip, mesh };
            Query::Execute { name: subject, source }
        }
        ("coordinates", all) => Query::Coordinates((!all).then_some(node)),
        ("roots", _) => Query::CaRoots,
        _ => Query::Mesh(mesh_query(&line)),
    }
}

fn mesh_query(line: &Line) -> MeshQuery {
    let (kind, filter) = (|| line.word(1).parse().unwrap(), line.get("filter"));
    match line.words[0] {
        "entry" => MeshQuery::Entry(kind(), line.service(2)),
        "entries" => MeshQuery::Entries { kind: kind(), filter },
        "defaults" => MeshQuery::Defaults([line.service(1)].into()),
        "chains" => MeshQuery::Chains([line.service(1)].into()),
        "behind" => MeshQuery::GatewayServices(line.service(1)),
        "intentions" => MeshQuery::Intentions { filter },
        "intention" => MeshQuery::Intention(intention_key(line)),
        "inbound" => MeshQuery::Inbound([line.service(1)].into()),
        "outbound" => MeshQuery::Outbound([line.service(1)].into()),
        "virtual" => MeshQuery::VirtualIp(line.service(1)),
        "destinations" => MeshQuery::Destinations(line.service(1)),
        "allowed" => MeshQuery::Allowed { source: line.service(1), destination: line.service(2) },
        other => panic!("not a query: {other}"),
    }
}
