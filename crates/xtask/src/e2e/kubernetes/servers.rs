//! Three servers, under the restricted pod standard, lose nothing whatever happens to their pods.

use std::collections::BTreeSet;
use std::thread;

use tribune_testkit::{Output, Value, eventually, eventually_eq, eventually_some};

use super::release::Release;
use crate::kube::Kube;

const SERVERS: &str = "pods --selector=component=server";

pub fn play(kube: &Kube) {
    let release = Release::install(kube, "servers", "restricted", &["three", "secure"]);
    let voters = wait_for_voters(&release, 3);

    let mut written = writing(&release, "deleted", || {
        release.kubectl(&format!("delete {SERVERS} --grace-period=0 --force"));
        release.kubectl("rollout status statefulset/consul-server --timeout=3m");
    });
    assert_eq!(wait_for_voters(&release, 3), voters);

    let before = pod_ids(&release);
    written
        .extend(writing(&release, "upgraded", || release.upgrade("--set=server.logLevel=debug")));
    assert!(pod_ids(&release).is_disjoint(&before), "the upgrade left a server running");
    assert_eq!(wait_for_voters(&release, 3), voters);

    let keys = eventually_some(|| {
        serde_json::from_value::<BTreeSet<String>>(release.get("kv/?keys&consistent")).ok()
    });
    assert_eq!(Vec::from_iter(written.difference(&keys)), [&""; 0], "acknowledged, and lost");
    a_certificate_is_renewed_in_place(&release);
    assert_eq!(a_server_comes_and_goes(&release), voters);
}

/// It goes as docs/kubernetes.md says. Returns the voters that are left.
fn a_server_comes_and_goes(release: &Release) -> BTreeSet<String> {
    release.upgrade("--set=server.replicas=4");
    wait_for_voters(release, 4);
    let fewer = "helm upgrade consul charts/tribune --namespace=servers --reuse-values --set=server.replicas=3";
    Output::of(&mut release.kube.on_node(fewer))
        .fails_with("server.replicas is below the 4 that run");

    let tribune = |line| {
        let token = release.management_token();
        release.kubectl(&format!(
            "exec consul-server-0 --container=consul -- tribune operator {line} -token={token}"
        ))
    };
    release.kubectl("scale statefulset consul-server --replicas=3");
    release.kubectl("wait --for=delete pod/consul-server-3");
    tribune("autopilot set-config -min-quorum=3");
    eventually(|| !tribune("raft list-peers").contains("consul-server-3"));
    release.upgrade("");
    wait_for_voters(release, 3)
}

/// Returns their IDs.
fn wait_for_voters(release: &Release, count: usize) -> BTreeSet<String> {
    eventually_some(|| {
        let health = release.get("operator/autopilot/health");
        let voters = health["Servers"]
            .as_array()?
            .iter()
            .filter(|it| it["Voter"] == true && it["Healthy"] == true);
        Some(voters.map(|it| it["ID"].to_string()).collect())
            .filter(|ids: &BTreeSet<_>| ids.len() == count)
    })
}

fn pod_ids(release: &Release) -> BTreeSet<String> {
    let ids = release.kubectl(&format!("get {SERVERS} --output=jsonpath={{..metadata.uid}}"));
    ids.split(' ').map(String::from).collect()
}

/// Writes keys before, during and after `disturb`, and returns those that were acknowledged.
fn writing(release: &Release, prefix: &str, disturb: impl FnOnce() + Send) -> BTreeSet<String> {
    let mut written = BTreeSet::new();
    let mut keys = (0..).map(|number| format!("{prefix}/{number}"));
    let mut write = || {
        let key = keys.next().unwrap_or_default();
        release.put(&format!("kv/{key}"), "value").stdout.trim() == "true" && written.insert(key)
    };
    (0..10).for_each(|_| eventually(&mut write));
    thread::scope(|scope| {
        let disturbance = scope.spawn(disturb);
        while !disturbance.is_finished() {
            write();
        }
    });
    eventually(write);
    written
}

fn a_certificate_is_renewed_in_place(release: &Release) {
    let served = || release.curl("status/leader", &["--write-out", "%{certs}"]).stdout;
    let issued = || release.secret("consul-server-cert", "tls.crt").expect("a certificate");
    let (old, pods) = (issued(), release.object(SERVERS));
    assert!(served().contains(&old));

    release.kubectl(
        "annotate --overwrite secret consul-server-cert tribune/renew-after=2020-01-01T00:00:00Z",
    );
    let new = eventually_some(|| Some(issued()).filter(|new| *new != old));
    // Any change to a pod makes the kubelet refresh its Secrets, which it otherwise does each minute.
    let mut nudges = 0..;
    eventually(|| {
        release.kubectl(&format!(
            "annotate --overwrite {SERVERS} nudge={}",
            nudges.next().unwrap_or(0)
        ));
        (0..12).all(|_| served().contains(&new))
    });
    let containers = |pods: &Value| {
        [0, 1, 2]
            .map(|at| pods["items"][at]["status"]["containerStatuses"][0]["containerID"].clone())
    };
    eventually_eq(|| containers(&release.object(SERVERS)), containers(&pods));
}
