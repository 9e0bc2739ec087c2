//! Starting and stopping, as an init system sees it.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixDatagram;

use tribune_testkit::{DEADLINE, Port, Signal, eventually_some};

use crate::fixtures::column;
use crate::{dev, on_disk};

#[test]
fn systemd_hears_ready_once_the_api_answers_and_then_stopping() {
    let setup = on_disk();
    let path = setup.path("notify.sock");
    let systemd = UnixDatagram::bind(&path).unwrap();
    systemd.set_read_timeout(Some(DEADLINE)).unwrap();
    let hear = |state: &str| loop {
        let mut message = [0; 256];
        let length = systemd.recv(&mut message).unwrap();
        if String::from_utf8_lossy(&message[..length]).lines().any(|line| line == state) {
            break;
        }
    };
    let mut agent = setup.env("NOTIFY_SOCKET", path.to_str().unwrap()).spawn();
    hear("READY=1");
    agent.get("/v1/agent/self").ok();
    agent.stop();
    hear("STOPPING=1");
}

#[test]
fn the_pid_file_lasts_as_long_as_the_agent() {
    let mut agent = dev().flag("-pid-file=agent.pid").start();
    agent.restart();
    assert_eq!(agent.read("agent.pid"), agent.pid().to_string());
    agent.stop();
    assert!(!agent.path("agent.pid").exists());
    dev().flag("-pid-file=absent/agent.pid").start_fails().mentions("pid_file");
}

#[test]
fn an_open_watch_does_not_hold_up_a_stop() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let mut agent = dev().start();
        let _watch = agent.watch("/v1/kv/a");
        agent.get("/v1/kv/a").has_status(404);
        agent.signal(signal);
        agent.wait_for_exit().ok();
    }
}

#[test]
fn a_port_in_use_is_named_with_its_key() {
    let port = Port::reserve();
    // A child that another test is starting may hold the reservation's probes until it execs.
    let taken = eventually_some(|| TcpListener::bind(port.addr()).ok());
    for key in ["http", "dns"] {
        let refusal = dev().flag(format!("-{key}-port={port}")).start_fails();
        refusal.mentions(&port.addr().to_string()).mentions(&format!("ports.{key}"));
    }
    drop(taken);
    let _taken = eventually_some(|| UdpSocket::bind(port.addr()).ok());
    dev().flag(format!("-dns-port={port}")).start_fails().mentions("ports.dns");
}

#[test]
fn a_typo_stops_the_agent_with_its_line_and_fix() {
    let setup = on_disk().hcl("dns_config {\n  only_pasing = true\n}");
    setup.start_fails().exits(1).mentions("agent.hcl:2:3").mentions("did you mean `only_passing`");
    assert!(!setup.path("data").exists());
}

#[test]
fn sources_merge_in_consuls_order() {
    let agent = dev()
        .file("conf.d/1.json", r#"{"node_meta": {"a": "1.json", "b": "1.json"}}"#)
        .file("conf.d/2.hcl", r#"node_meta { b = "2.hcl", c = "2.hcl" }"#)
        .flag("-node-meta=c:flag")
        .flag("-node-meta=d:flag")
        .flag(r#"-hcl=node_meta { d = "fragment" }"#)
        .start();
    let meta = &agent.get("/v1/agent/self").json()["Meta"];
    assert_eq!(["a", "b", "c", "d"].map(|key| &meta[key]), ["1.json", "2.hcl", "flag", "fragment"]);
}

#[test]
fn an_address_template_is_resolved() {
    let template = "{{ GetAllInterfaces | include `network` `127.0.0.0/8` | attr `address` }}";
    let agent = dev().flag(format!("-bind={template}")).flag(format!("-client={template}")).start();
    assert_eq!(column(agent.get("/v1/catalog/nodes"), "/Address"), ["127.0.0.1"]);
}
