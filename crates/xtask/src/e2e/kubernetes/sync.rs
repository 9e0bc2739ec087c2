//! Catalog sync as a process, against one server: tribune's, or Consul's.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use tribune_testkit::{
    Agent, Http, Port, Process, Signal, Value, eventually, eventually_eq, eventually_some, json,
};

use crate::kube::{Kube, NODE_IP};

/// The address that the sync reaches Kubernetes at, so that it alone can be cut off.
const API_SERVICE: &str = "10.96.0.1";

struct Scene<'a> {
    kube: &'a Kube,
    namespace: &'a str,
    agent: Agent,
}

struct Sync {
    process: Process,
    metrics: Port,
    _readiness: Port,
}

pub fn play(kube: &Kube, server: &Path, namespace: &str) {
    let agent = Agent::on_disk(server).hcl("performance { raft_multiplier = 1 }").start();
    let mut scene = Scene { kube, namespace, agent };
    kube.run(&format!("kubectl create namespace {namespace}"));
    scene.kubectl("apply --filename=e2e/kubernetes/services.yaml");
    let balancer = r#"{"status":{"loadBalancer":{"ingress":[{"ip":"192.0.2.7"}]}}}"#;
    scene.kubectl(&format!("patch service balanced --subresource=status --patch={balancer}"));

    let first = scene.every_type_is_registered_beside_what_was_there();
    scene.changes_are_followed_and_nothing_else_is_written(&first);
    scene.the_catalogs_services_appear_in_kubernetes();
    let second = scene.a_standby_takes_over(first);
    scene.outages_remove_nothing(second);
}

impl Scene<'_> {
    #[track_caller]
    fn kubectl(&self, line: &str) -> String {
        self.kube.run(&format!("kubectl --namespace={} {line}", self.namespace))
    }

    fn start_sync(&self) -> Sync {
        let (metrics, readiness) = (Port::reserve(), Port::reserve());
        let config = fs::read_to_string(self.kube.kubeconfig()).expect("a kubeconfig");
        self.agent.write("kubeconfig", config.replace(&format!("{NODE_IP}:6443"), API_SERVICE));
        let mut command = self.kube.sync_command(&self.agent, &readiness);
        command.arg("-kubeconfig").arg(self.agent.path("kubeconfig"));
        command.args([
            "-allow-k8s-namespace",
            self.namespace,
            "-k8s-write-namespace",
            self.namespace,
        ]);
        command.args(["-node-port-sync-type=ExternalFirst", "-enable-ingress", "-enable-metrics"]);
        command.arg(format!("-metrics-port={metrics}"));
        Sync { process: Process::spawn(&mut command), metrics, _readiness: readiness }
    }

    fn register(&self, node: &str, service: Value) {
        let entry = json!({"Node": node, "Address": "127.0.0.1", "SkipNodeUpdate": true, "Service": service});
        self.agent.put("/v1/catalog/register", entry).ok();
    }

    /// On the sync's node, by ID.
    fn instances(&self) -> BTreeMap<String, Value> {
        let services = self.agent.get("/v1/catalog/node/k8s-sync").json()["Services"].clone();
        serde_json::from_value(services).unwrap_or_default()
    }

    fn places(&self) -> Vec<String> {
        let show = |it: &Value| {
            format!("{} {}:{}", it["Service"], it["Address"], it["Port"]).replace('"', "")
        };
        let mut places: Vec<_> = self.instances().values().map(show).collect();
        places.sort();
        places
    }

    fn passing(&self, service: &str) -> usize {
        self.agent
            .get(&format!("/v1/health/service/{service}?passing"))
            .json()
            .as_array()
            .map_or(0, Vec::len)
    }

    /// Once it is in the catalog, so is every change that was made before it.
    fn mark(&self, name: &str) {
        self.kubectl(&format!("create service clusterip {name} --tcp=1"));
        self.kubectl(&format!(
            r#"patch service {name} --patch={{"spec":{{"externalIPs":["192.0.2.99"]}}}}"#
        ));
    }

    /// Waits for a mark, removes it, and asserts that no other instance has been rewritten.
    #[track_caller]
    fn assert_untouched(&self, mark: &str, before: &BTreeMap<String, Value>) {
        eventually_eq(|| self.passing(mark), 1);
        self.kubectl(&format!("delete service {mark}"));
        eventually_eq(|| self.passing(mark), 0);
        assert_eq!(self.instances(), *before);
    }

    fn every_type_is_registered_beside_what_was_there(&self) -> Sync {
        let upstreams = json!({"ID": "web-b9fe4d6d03e0", "Service": "web", "Tags": ["k8s"], "Address": "10.0.0.1"});
        self.register("k8s-sync", upstreams);
        self.register("k8s-sync", json!({"Service": "deleted-meanwhile", "Tags": ["k8s"]}));
        self.register(
            "k8s-sync",
            json!({"Service": "untagged", "Address": "192.0.2.1", "Port": 1}),
        );
        self.register("other-cluster", json!({"ID": "theirs", "Service": "web", "Tags": ["k8s"]}));
        let created = self.instances()["web-b9fe4d6d03e0"]["CreateIndex"].clone();

        let sync = self.start_sync();
        let node_port = self.kubectl("get service on-nodes --output=jsonpath={..nodePort}");
        let expected = [
            "balanced 192.0.2.7:80",
            &format!("on-nodes {NODE_IP}:{node_port}"),
            "renamed 192.0.2.8:81",
            "routed shop.example:443",
            "untagged 192.0.2.1:1",
            "web 10.0.0.1:9001",
            "web 10.0.0.2:9001",
        ];
        eventually_eq(|| self.places(), expected);
        assert_eq!(self.instances()["web-b9fe4d6d03e0"]["CreateIndex"], created);
        assert_eq!(self.passing("web"), 2, "one of ours is ready, and the other cluster's");
        for (service, cause) in [
            ("opted-out", "service-sync is false"),
            ("elsewhere", "ExternalName Service has no instances"),
        ] {
            eventually(|| self.kubectl(&format!("describe service {service}")).contains(cause));
        }
        sync
    }

    fn changes_are_followed_and_nothing_else_is_written(&self, sync: &Sync) {
        let before = self.instances();
        let ready = r#"[{"op":"replace","path":"/endpoints/0/conditions/ready","value":true}]"#;
        self.kubectl(&format!("patch endpointslice web-2 --type=json --patch={ready}"));
        eventually_eq(|| self.passing("web"), 3);
        assert_eq!(self.instances(), before);

        self.kubectl("delete endpointslice/web-2 ingress/front");
        let changed =
            || Vec::from_iter(self.places().into_iter().filter(|it| it.contains(":9001")));
        eventually_eq(changed, ["routed 10.0.0.4:9001", "web 10.0.0.1:9001"]);

        // Repairing this takes a fresh reading of the whole node, and one transaction.
        let transactions = sync.transactions();
        self.agent
            .put(
                "/v1/catalog/deregister",
                json!({"Node": "k8s-sync", "ServiceID": "web-b9fe4d6d03e0"}),
            )
            .ok();
        let untouched = self.instances();
        eventually_eq(|| self.passing("web"), 2);
        eventually(|| sync.process.log().contains("another writer has changed"));
        eventually_eq(|| sync.transactions(), transactions + 1);
        assert!(untouched.iter().all(|(id, instance)| self.instances()[id] == *instance));
    }

    fn the_catalogs_services_appear_in_kubernetes(&self) {
        let target = |name: &str| {
            self.kube.get(&format!("--namespace={} service/{name}", self.namespace))["spec"]["externalName"].clone()
        };
        for name in ["elsewhere", "not_a_name", "Billing"] {
            self.register("vm", json!({"Service": name}));
        }
        eventually_eq(|| target("billing"), "billing.service.consul");
        self.agent.put("/v1/catalog/deregister", json!({"Node": "vm"})).ok();
        eventually(|| target("billing").is_null());
        assert_eq!(target("elsewhere"), "elsewhere.example");
    }

    fn a_standby_takes_over(&self, mut leader: Sync) -> Sync {
        let (standby, before) = (self.start_sync(), self.instances());
        eventually_eq(|| standby.metric("sync_leader"), Some(0));
        leader.process.signal(Signal::SIGTERM);
        leader.process.wait().ok();
        self.mark("after-takeover");
        self.assert_untouched("after-takeover", &before);
        standby
    }

    fn outages_remove_nothing(&mut self, mut sync: Sync) {
        let before = self.instances();
        let mirrored = "get service consul --output=jsonpath={.metadata.uid}";
        let uid = self.kubectl(mirrored);

        self.agent.kill();
        self.mark("without-catalog");
        eventually(|| sync.process.log().contains("cannot write to the catalog"));
        self.agent.restart();
        self.assert_untouched("without-catalog", &before);

        let cut = |verb| {
            let packets = format!(
                "-p tcp -m conntrack --ctorigsrc {NODE_IP} --ctorigdst {API_SERVICE} --ctdir ORIGINAL"
            );
            self.kube.run(&format!(
                "iptables {verb} OUTPUT {packets} -j REJECT --reject-with tcp-reset"
            ));
        };
        cut("--insert");
        eventually(|| sync.process.log().contains("no longer leading"));
        self.mark("without-kubernetes");
        cut("--delete");
        self.assert_untouched("without-kubernetes", &before);
        assert_eq!(self.kubectl(mirrored), uid);
        sync.process.signal(Signal::SIGTERM);
        sync.process.wait().ok();
        assert_eq!(self.instances(), before);
    }
}

impl Sync {
    fn metric(&self, name: &str) -> Option<u64> {
        let page =
            Http::new(self.metrics.addr()).request("GET", "/metrics").try_send().ok()?.text();
        page.lines()
            .filter(|line| !line.starts_with('#'))
            .find_map(|line| line.split_once(&format!("{name} "))?.1.parse().ok())
    }

    fn transactions(&self) -> u64 {
        eventually_some(|| self.metric("sync_transactions"))
    }
}
