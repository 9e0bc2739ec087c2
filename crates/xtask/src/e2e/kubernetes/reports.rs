//! Two set-ups that users of consul-k8s have reported as failing, on one install.

use std::time::{Duration, Instant};

use tribune_testkit::{Output, Process, Value, eventually, eventually_eq, eventually_some, json};

use super::outside::OutsideAgent;
use super::release::Release;
use crate::kube::{Kube, NODE_IP, VM_IP};

pub fn play(kube: &Kube, is_secure: bool) {
    let release = match is_secure {
        true => Release::install(kube, "secure", "privileged", &["exposed", "secure"]),
        false => Release::install(kube, "plain", "privileged", &["exposed"]),
    };
    eventually_eq(
        || alive(&release),
        [format!("consul-server-0 {NODE_IP}:9301"), format!("node {NODE_IP}:8301")],
    );
    a_node_port_is_registered_where_it_answers(&release);
    if !is_secure {
        the_doctor_mends_what_sync_gets_wrong(&release);
    }

    let by_address =
        OutsideAgent::start(&release, is_secure, "by-address", &format!("{NODE_IP}:9301"));
    a_service_outside_follows_its_check(&release, &by_address);
    by_address.leave();
    let search = format!(
        r#"provider=k8s host_network=true label_selector="app=consul,component=server" namespace={}"#,
        release.namespace
    );
    OutsideAgent::start(&release, is_secure, "by-search", &search).leave();
    if is_secure {
        let anonymous = ["--oauth2-bearer", "anonymous"];
        release.curl("kv/key", &anonymous).exits(22).mentions("Permission denied");
        other_values_take_effect(&release);
    }
}

/// The sync's token follows its node, and clients can have their certificate from a Secret.
fn other_values_take_effect(release: &Release) {
    release.upgrade("--set=syncCatalog.consulNodeName=east,global.tls.enableAutoEncrypt=false");
    eventually(|| release.get("catalog/node/east")["Services"].to_string().contains("web-secure"));
    let client = format!("::{NODE_IP}:8501");
    let line = format!(
        "curl --silent --noproxy * --cacert {} --connect-to {client} https://{NODE_IP}/v1/status/leader",
        release.ca_file().display()
    );
    eventually_eq(
        || Output::of(&mut release.kube.on_node(&line)).stdout.trim().to_owned(),
        format!("\"{NODE_IP}:8300\""),
    );
}

fn alive(release: &Release) -> Vec<String> {
    let members = release.get("agent/members");
    let members = members.as_array().into_iter().flatten().filter(|it| it["Status"] == 1);
    let show =
        |it: &Value| format!("{} {}:{}", it["Name"], it["Addr"], it["Port"]).replace('"', "");
    let mut shown: Vec<_> = members.map(show).collect();
    shown.sort();
    shown
}

fn a_node_port_is_registered_where_it_answers(release: &Release) {
    release.kubectl("apply --filename=e2e/kubernetes/node-port.yaml");
    let assigned = release.object("service/web")["spec"]["ports"][0]["nodePort"].clone();
    let name = format!("web-{}", release.namespace);
    let registered = || {
        let service = &release.get(&format!("health/service/{name}?passing"))[0]["Service"];
        json!([service["Address"], service["Port"]])
    };
    eventually_eq(registered, json!([NODE_IP, assigned]));
    let fetch = format!("curl --silent --noproxy * --max-time 2 http://{NODE_IP}:{assigned}/");
    eventually_eq(|| Output::of(&mut release.kube.on_vm(&fetch)).stdout, "hello\n");
    let dns = release.dns();
    eventually(|| {
        let records = dns.query(&format!("{name}.service.consul"), "SRV").answers();
        records.iter().any(|record| record.starts_with(&format!("1 1 {assigned} ")))
    });
    let warning = format!("names no port of this Service, so the first is used: {assigned}.");
    let is_warned =
        |line: &str| line.trim_start().starts_with("Warning") && line.contains(&warning);
    eventually(|| release.kubectl("describe service web").lines().any(is_warned));
}

fn the_doctor_mends_what_sync_gets_wrong(release: &Release) {
    let doctor = release.doctor();
    release.apply(&doctor.finds("sync-skipped", "names no port of this Service"));
    doctor.finds_nothing();

    release.kubectl("annotate service web consul.hashicorp.com/service-port=80");
    release.apply(&doctor.finds("node-port", "with the port 80"));
    doctor.finds_nothing();

    release.kube.run("kubectl --namespace=kube-system create service clusterip hidden --tcp=80");
    doctor.run(&[]).ok().mentions("kube-system/hidden");
    release.kube.run("kubectl --namespace=kube-system annotate service hidden consul.hashicorp.com/service-sync=true");
    release.apply(&doctor.finds("sync-skipped", "syncCatalog.k8sDenyNamespaces"));
    doctor.finds_nothing();
}

fn a_service_outside_follows_its_check(release: &Release, agent: &OutsideAgent) {
    let listen = || {
        Process::spawn(
            &mut release.kube.on_vm("python3 -m http.server 5432 --directory=e2e/kubernetes"),
        )
    };
    let register = |patience: &str| {
        let service = json!({
            "ID": "db-1", "Name": "db", "Address": VM_IP, "Port": 5432,
            "TaggedAddresses": {"lan": {"address": VM_IP, "port": 5432}},
            "Check": {
                "CheckID": "db-port", "ServiceID": "db-1", "Name": "Port", "TCP": format!("{VM_IP}:5432"),
                "Interval": "1s", "DeregisterCriticalServiceAfter": patience,
            },
        });
        agent.http.put("/v1/agent/service/register", service).ok();
    };
    let dns = release.dns();
    let seen = || {
        let check = &release.get("health/checks/db")[0];
        json!([check["CheckID"], check["Status"], dns.query("db.service.consul", "A").answers()])
    };

    let database = listen();
    register("1h");
    eventually_eq(seen, json!(["db-port", "passing", [VM_IP]]));
    let lan = &release.get("catalog/service/db")[0]["ServiceTaggedAddresses"]["lan"];
    assert_eq!(*lan, json!({"Address": VM_IP, "Port": 5432}));
    let target = eventually_some(|| {
        release.object("service/db")["spec"]["externalName"].as_str().map(String::from)
    });
    assert_eq!(target, "db.service.consul");

    drop(database);
    eventually_eq(seen, json!(["db-port", "critical", []]));
    let database = listen();
    eventually_eq(seen, json!(["db-port", "passing", [VM_IP]]));

    register("1m");
    drop(database);
    // That is the least that an agent takes, and all that one wait allows.
    let (failed, half) = (Instant::now(), Duration::from_secs(30));
    eventually(|| release.get("catalog/service/db") == json!([]) || failed.elapsed() > half);
    assert_eq!(seen(), json!(["db-port", "critical", []]), "removed too soon");
    eventually_eq(|| release.get("catalog/service/db"), json!([]));
    eventually(|| release.object("service/db").is_null());
}
