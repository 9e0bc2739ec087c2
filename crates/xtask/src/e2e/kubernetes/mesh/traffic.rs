//! Who reaches whom.

use tribune_testkit::{Process, eventually_eq, json};

use super::super::outside::OutsideAgent;
use super::shop::{App, KINDS, Shop, resource};
use crate::kube::{NODE_IP, VM_IP};

/// By Kubernetes' DNS, by explicit upstream and by virtual IP.
const APIS: &str = "api-envoy api-builtin.shop.svc.cluster.local localhost:9000 localhost:9001 api-envoy.virtual.consul api-builtin.virtual.consul";

pub fn intentions_decide_who_gets_in(shop: &Shop) {
    shop.both_get(APIS, "- - - - - -");
    KINDS.iter().for_each(|kind| shop.intend(&format!("api-{kind}"), "allow"));
    shop.both_get(APIS, &["api-envoy api-builtin"; 3].join(" "));
    let [envoy, builtin] = KINDS.map(|kind| shop.pod_ip(&format!("api-{kind}")));
    let ways_in = format!(
        "localhost:8080 api-envoy api-builtin {envoy}:8080 {builtin}:8080 {envoy}:20000 {envoy}:19000"
    );
    assert_eq!(shop.fetch("stranger", &ways_in), "stranger - - - - - -");

    shop.intend("api-envoy", "deny");
    shop.both_get(APIS, &["- api-builtin"; 3].join(" "));
    shop.intend("api-builtin", "deny");
    shop.both_get(APIS, "- - - - - -");
}

pub fn what_is_outside_the_mesh(shop: &Shop) {
    let excepted = App::new("excepted", "builtin")
        .with("transparent-proxy-exclude-outbound-ports", "80")
        .with("transparent-proxy-exclude-inbound-ports", "8080");
    shop.apply(&[excepted.account(), excepted.pod]);
    shop.intend("api-envoy", "allow");
    shop.both_get("stranger api-envoy", "stranger api-envoy");

    shop.apply(&[resource(
        "Mesh",
        "mesh",
        json!({"transparentProxy": {"meshDestinationsOnly": true}}),
    )]);
    shop.both_get("stranger api-envoy", "- api-envoy");
    shop.await_ready("excepted");
    let addresses = format!("stranger {}:8080", shop.pod_ip("stranger"));
    eventually_eq(|| shop.fetch("excepted", &addresses), "stranger -");
    assert_eq!(shop.fetch("stranger", &format!("{}:8080", shop.pod_ip("excepted"))), "excepted");
    shop.kubectl("delete mesh/mesh pod/excepted --wait=false");
    shop.both_get("stranger", "stranger");
}

pub fn pods_can_be_dialed_directly(shop: &Shop) {
    shop.intend("api-builtin", "allow");
    let addresses = format!("api-builtin {}:8080", shop.pod_ip("api-builtin"));
    shop.both_get(&addresses, "api-builtin -");
    shop.apply(&[resource(
        "ServiceDefaults",
        "api-builtin",
        json!({"transparentProxy": {"dialedDirectly": true}}),
    )]);
    shop.both_get(&addresses, "api-builtin api-builtin");
    shop.kubectl("delete servicedefaults/api-builtin");
}

pub fn a_pod_calls_a_machine(shop: &Shop) {
    let (release, kube) = (&shop.release, shop.release.kube);
    let route =
        |action| kube.on_vm(&format!("ip route {action} 10.244.0.0/24 via {NODE_IP}")).status();
    assert!(route("add").is_ok_and(|status| status.success()));
    let server = release.kubectl("get pod consul-server-0 --output=jsonpath={.status.podIP}");
    let agent = OutsideAgent::start(release, true, "machine", &server);
    let sidecar = json!({"Check": {"TCP": format!("{VM_IP}:21000"), "Interval": "1s"}});
    let service = json!({"Name": "db", "Address": VM_IP, "Port": 5432, "Connect": {"SidecarService": sidecar}});
    agent.http.put("/v1/agent/service/register", service).ok();

    std::fs::write(release.path("index.html"), "db\n").expect("a writable directory");
    let _database = Process::spawn(
        kube.on_vm("python3 -m http.server --bind=127.0.0.1 5432 --directory")
            .arg(release.path("")),
    );
    let _sidecar =
        Process::spawn(agent.command(kube).args(["connect", "proxy", "-sidecar-for=db"]));
    shop.intend("db", "allow");
    shop.both_get("db.virtual.consul", "db");
    agent.leave();
    route("delete").ok();
}
