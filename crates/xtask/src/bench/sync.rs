//! Catalog sync, between a real Kubernetes and one on-disk server. All of them share the cores.

use std::path::Path;
use std::thread;
use std::time::Instant;

use anyhow::Result;
use tribune_testkit::{Agent, Http, Port, Process, Value, eventually, eventually_eq, json};

use super::figures::SyncFigures;
use super::{data_dir, machine};
use crate::kube::Kube;

const SERVICES: usize = 2000;
const ENDPOINTS: usize = 3;
const CHANGES: usize = 101;
const CREATORS: usize = 8;
const SLICES: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";

pub fn measure(binary: &Path) -> Result<SyncFigures> {
    eprintln!("Measuring catalog sync");
    Kube::with(binary, |kube| {
        let (proxy, readiness, data) = (Port::reserve(), Port::reserve(), data_dir()?);
        let _proxy = Process::spawn(&mut kube.on_node(&format!("kubectl proxy --port={proxy}")));
        let api = Http::new(proxy.addr());
        eventually(|| api.request("GET", "/readyz").try_send().is_ok());
        thread::scope(|scope| {
            for first in 0..CREATORS {
                let api = &api;
                scope.spawn(move || {
                    (first..SERVICES).step_by(CREATORS).for_each(|it| create(api, it))
                });
            }
        });
        let agent = Agent::bare(binary).flag("-server").flag("-bootstrap-expect=1");
        let agent = agent.flag(format!("-data-dir={}", data.path().display())).start();

        let started = Instant::now();
        let mut command = kube.sync_command(&agent, &readiness);
        let sync = Process::spawn(command.arg("-allow-k8s-namespace=default"));
        // The servers' own, and Kubernetes's.
        let instances =
            || agent.get("/v1/operator/usage").json()["Usage"]["dc1"]["ServiceInstances"].clone();
        eventually_eq(instances, SERVICES * ENDPOINTS + 2);
        let cold_start = started.elapsed().as_secs_f64() * 1000.0;

        let mut delays: Vec<_> =
            (0..CHANGES).map(|it| change(&api, &agent, it * SERVICES / CHANGES)).collect();
        delays.sort_by(f64::total_cmp);
        // So that the peak includes a reading of the full node, which a foreign write brings about.
        let id = &agent.get("/v1/catalog/service/svc-1").json()[0]["ServiceID"];
        agent.put("/v1/catalog/deregister", json!({"Node": "k8s-sync", "ServiceID": id})).ok();
        eventually_eq(instances, SERVICES * ENDPOINTS + 2);
        Ok(SyncFigures {
            change: delays[CHANGES / 2],
            cold_start,
            memory: machine::peak_mib(sync.pid())?,
        })
    })?
}

fn address(service: usize, endpoint: usize) -> String {
    format!("10.{}.{}.{}", 200 + endpoint, service / 250, service % 250 + 1)
}

fn send(api: &Http, method: &str, path: &str, kind: &str, body: Value) {
    let reply = api.request(method, path).header("Content-Type", kind).body(body).send();
    assert!(reply.status < 300, "{reply:?}");
}

fn create(api: &Http, service: usize) {
    let (name, ports) = (format!("svc-{service}"), json!([{"name": "http", "port": 80}]));
    let spec = json!({"clusterIP": "None", "ports": ports});
    let object = json!({"metadata": {"name": name}, "spec": spec});
    send(api, "POST", "/api/v1/namespaces/default/services", "application/json", object);
    let endpoints =
        (0..ENDPOINTS).map(|it| json!({"addresses": [address(service, it)], "nodeName": "node"}));
    let slice = json!({
        "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
        "addressType": "IPv4", "ports": ports, "endpoints": Vec::from_iter(endpoints),
    });
    send(api, "POST", SLICES, "application/json", slice);
}

/// Milliseconds from asking Kubernetes to move an endpoint until a watch of the catalog shows it.
fn change(api: &Http, agent: &Agent, service: usize) -> f64 {
    let (path, moved) =
        (format!("/v1/health/service/svc-{service}?passing"), address(service, ENDPOINTS));
    let (watch, started) = (agent.watch(&path), Instant::now());
    let patch = json!([{"op": "replace", "path": "/endpoints/0/addresses/0", "value": moved}]);
    send(api, "PATCH", &format!("{SLICES}/svc-{service}"), "application/json-patch+json", patch);
    watch.wait().mentions(&format!("{moved:?}"));
    started.elapsed().as_secs_f64() * 1000.0
}
