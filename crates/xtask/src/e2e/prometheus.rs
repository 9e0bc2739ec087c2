//! Real Prometheus finds targets through the catalog, and scrapes the agent itself.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tribune_testkit::{Agent, Http, Port, Process, Value, eventually, eventually_eq, json};

use super::{Tally, backend};
use crate::tools;

pub fn run(binary: &Path) -> Result<Tally> {
    let prometheus = tools::conda_forge("prometheus", "2.34.0")?;
    let mut tally = Tally::default();
    tally.test("Prometheus follows a service's instances", || follows(binary, &prometheus));
    tally.test("Prometheus scrapes the agent", || scrapes(binary, &prometheus));
    Ok(tally)
}

fn follows(binary: &Path, prometheus: &Path) {
    let agent = Agent::dev(binary).start();
    let register = |id: &str, tag: &str, metrics| {
        let addr = backend::serve("127.0.0.1", metrics);
        let service = json!({
            "ID": id, "Name": "shop", "Port": addr.port(), "Tags": [tag], "Meta": {"team": id},
        });
        agent.put("/v1/agent/service/register", service).ok();
    };
    register("books", "metrics", "orders 3\n");
    register("hidden", "other", "orders 4\n");

    let copy = |from: &str, to: &str| json!({"source_labels": [from], "target_label": to});
    let job = json!({
        "job_name": "discovered",
        "consul_sd_configs": [
            {"server": agent.http_addr(), "tags": ["metrics"], "refresh_interval": "1s"},
        ],
        "relabel_configs": [
            copy("__meta_consul_service", "service"),
            copy("__meta_consul_node", "node"),
            copy("__meta_consul_dc", "dc"),
            copy("__meta_consul_service_metadata_team", "team"),
        ],
    });
    let prometheus = Prometheus::start(prometheus, &agent, &job);
    let orders = || prometheus.query(r#"orders{service="shop",node="n1",dc="dc1"}"#, "team");
    eventually_eq(orders, ["books=3"]);

    register("games", "metrics", "orders 5\n");
    eventually_eq(orders, ["books=3", "games=5"]);

    agent.put("/v1/agent/service/deregister/books", "").ok();
    let targets = || prometheus.list("targets", "activeTargets", |t| text(&t["labels"]["team"]));
    eventually_eq(targets, ["games"]);
}

fn scrapes(binary: &Path, prometheus: &Path) {
    let telemetry = r#"telemetry { prometheus_retention_time = "10m" disable_hostname = true }"#;
    let agent = Agent::dev(binary).hcl(telemetry).start();
    let job = json!({
        "job_name": "agent",
        "metrics_path": "/v1/agent/metrics",
        "params": {"format": ["prometheus"]},
        "static_configs": [{"targets": [agent.http_addr()]}],
    });
    let prometheus = Prometheus::start(prometheus, &agent, &job);
    eventually_eq(|| prometheus.query("up", "job"), ["agent=1"]);

    for value in ["a", "b", "c"] {
        agent.put("/v1/kv/key", value).ok();
    }
    eventually_eq(|| prometheus.query("consul_kvs_apply_count", "job"), ["agent=3"]);
}

struct Prometheus {
    _process: Process,
    _port: Port,
    http: Http,
}

impl Prometheus {
    fn start(program: &Path, agent: &Agent, job: &Value) -> Self {
        // JSON is YAML.
        let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]});
        agent.write("prometheus/prometheus.yml", config.to_string());
        let port = Port::reserve();
        let process = Process::spawn(
            Command::new(program)
                .current_dir(agent.path("prometheus"))
                .arg(format!("--web.listen-address={}", port.addr())),
        );
        let http = Http::new(port.addr());
        eventually(|| http.request("GET", "/-/ready").try_send().is_ok_and(|r| r.status == 200));
        Self { _process: process, _port: port, http }
    }

    /// Each series that `query` selects, as its `label`, `=` and its value.
    fn query(&self, query: &str, label: &str) -> Vec<String> {
        self.list(&format!("query?query={query}"), "result", |series| {
            format!("{}={}", text(&series["metric"][label]), text(&series["value"][1]))
        })
    }

    fn list(&self, endpoint: &str, field: &str, show: impl Fn(&Value) -> String) -> Vec<String> {
        let reply = self.http.get(&format!("/api/v1/{endpoint}")).ok().json();
        let items = reply["data"][field].as_array().expect("a list from Prometheus");
        let mut shown: Vec<_> = items.iter().map(show).collect();
        shown.sort();
        shown
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
