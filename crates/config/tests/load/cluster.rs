//! Roles, gossip and RPC.

use std::time::Duration;

use expect_test::expect;
use tribune_config::{Bootstrap, Config, Purpose, Role};

use crate::machine::{Machine, check, summary};

fn config(args: &[&str]) -> Config {
    Machine::new().config(&[args, &["--data-dir=/data"]].concat())
}

#[test]
fn flags_choose_the_role() {
    let server = |bootstrap| Role::Server { bootstrap };
    assert_eq!(config(&[]).role, Role::Client);
    assert_eq!(config(&["--server"]).role, server(Bootstrap::Never));
    assert_eq!(config(&["--server", "--bootstrap"]).role, server(Bootstrap::Alone));
    assert_eq!(config(&["--server", "--bootstrap-expect=1"]).role, server(Bootstrap::Alone));
    assert_eq!(config(&["--server", "--bootstrap-expect=5"]).role, server(Bootstrap::Expect(5)));
    assert_eq!(Machine::new().config(&["--dev"]).role, server(Bootstrap::Alone));
    assert_eq!(Machine::new().config(&["--dev", "--server=false"]).role, Role::Client);
}

#[test]
fn doubtful_roles_are_named() {
    let roles: [&[&str]; 6] = [
        &["--bootstrap"],
        &["--server", "--bootstrap", "--bootstrap-expect=1"],
        &["--server", "--bootstrap-expect=2"],
        &["--server", "--bootstrap-expect=4"],
        &["--hcl=autopilot { min_quorum = 3 }"],
        &["--serf-lan-bind=127.0.0.1"],
    ];
    let findings =
        roles.map(|role| summary(&Machine::new().load(&[role, &["--data-dir=/data"]].concat())));
    expect![[r#"
        Error command line: `bootstrap` is only for servers; add `server = true`, or -server
        Error command line: `bootstrap` and `bootstrap_expect` exclude each other; remove `bootstrap`
        Warning command line: bootstrap_expect = 2: a cluster of 2 servers stops when either fails; run 3 or 5 servers
        Warning command line: bootstrap_expect = 4 is an even number: that survives no more failures than 3 servers; run 3 or 5 servers
        Warning -hcl:1: `autopilot.min_quorum` has no effect: this agent is not a server; remove it to silence this
        Warning command line: gossip listens on 127.0.0.1, but others will look for it on 10.0.0.7; set `bind_addr` or `advertise_addr` to match
    "#]].assert_eq(&findings.concat());
    expect![[r#"
        Error `data_dir` is not set; set it or pass -data-dir; -dev needs neither
    "#]]
    .assert_eq(&summary(&Machine::new().load(&["--server", "--bootstrap"])));
}

#[test]
fn a_client_leaves_when_stopped_and_a_server_stays() {
    let leaves = |args| {
        let process = config(args).process;
        (process.leave_on_terminate, process.leave_on_interrupt)
    };
    assert_eq!(leaves(&[]), (true, true));
    assert_eq!(leaves(&["--server"]), (false, false));
    assert_eq!(
        leaves(&["--hcl=leave_on_terminate = false skip_leave_on_interrupt = true"]),
        (false, false)
    );
}

#[test]
fn advertise_addr_may_carry_the_gossip_port() {
    let addresses = |advertise| {
        let Config { gossip, rpc, node, .. } = config(&["--serf-lan-port=9301", advertise]);
        format!("{} {} {} {}", gossip.bind, gossip.advertise, node.gossip_port, rpc.advertise)
    };
    assert_eq!(addresses("--advertise=10.1.1.1"), "0.0.0.0:9301 10.1.1.1:9301 9301 10.1.1.1:8300");
    assert_eq!(
        addresses("--advertise={{ GetPrivateIP }}:1"),
        "0.0.0.0:9301 10.0.0.7:1 1 10.0.0.7:8300"
    );
    assert_eq!(addresses("--advertise=[fd00::1]:2"), "0.0.0.0:9301 [fd00::1]:2 2 [fd00::1]:8300");
}

#[test]
fn peers_to_join_get_this_agents_port_unless_they_have_one() {
    let text =
        r#"retry_join = ["b.test:1", " fd00::2 ", "[fd00::3]:2", "{{ GetPrivateIP }}", "a", ""]"#;
    assert_eq!(
        config(&["--serf-lan-port=9301", "--join=a", "--hcl", text]).gossip.retry_join,
        ["a:9301", "b.test:1", "[fd00::2]:9301", "[fd00::3]:2", "10.0.0.7:9301"]
    );
}

#[test]
fn secrets_of_gossip_and_providers_are_never_shown() {
    let key = "MDEyMzQ1Njc4OWFiY2RlZg==";
    let loaded = config(&["--encrypt", key]);
    assert!(!format!("{loaded:?}").contains(key));
    assert_eq!(loaded.gossip.encrypt.unwrap().0, key);
    let refused =
        Machine::new().load(&["--dev", "--retry-join=provider=aws secret_access_key=hunter2"]);
    expect![[r#"
        error: command line: `provider=aws` in `retry_join` needs cloud auto-join, which this build lacks
         |
         = help: list the servers' addresses, or a DNS name that resolves to them"#]].assert_eq(&refused.findings[0].render(Purpose::Run, false));
}

#[test]
fn zero_lifts_a_limit_and_a_short_probe_interval_shortens_its_timeout() {
    let text = r#"limits { rpc_client_timeout = "0s" rpc_max_conns_per_client = 0 }
        retry_max = 0  gossip_lan { probe_interval = "100ms" }"#;
    let Config { gossip, rpc, .. } = config(&["--server", "--hcl", text]);
    assert_eq!(
        (rpc.client_timeout, rpc.max_conns_per_client, gossip.retry_max),
        (None, None, None)
    );
    assert_eq!(gossip.tuning.probe_timeout, Duration::from_millis(50));
    let client = config(&[r#"--hcl=advertise_reconnect_timeout = "15m""#]);
    assert_eq!(client.gossip.advertise_reconnect_timeout, Some(Duration::from_secs(900)));
}

#[test]
fn mistakes_are_named() {
    let texts = [
        "bootstrap_expect = 3",
        r#"retry_join = ["a,b", "http://a", "10.0.0"]"#,
        r#"retry_interval = "0s""#,
        r#"advertise_addr = "10.0.0.7:0""#,
        r#"advertise_reconnect_timeout = "1h""#,
        r#"serf_lan_allowed_cidrs = ["10.0.0.1"]"#,
        r#"gossip_lan { probe_timeout = "2s" }"#,
        "gossip_lan { gossip_nodes = 0 }",
        "ports { server = 8301 }",
        r#"limits { rpc_rate = 5 } performance { leave_drain_time = "1s" }"#,
    ];
    check(
        &texts,
        expect![[r#"
        Error a.hcl:1: -dev elects itself, so it cannot wait for 3 servers; replace -dev with -server and -data-dir
        Error a.hcl:1: "a,b" in `retry_join` is not the address of an agent; give each its own item, like "10.0.0.2", "consul.example.com:8301" or "[fd00::2]:8301"
        Error a.hcl:1: "http://a" in `retry_join` is not the address of an agent; give each its own item, like "10.0.0.2", "consul.example.com:8301" or "[fd00::2]:8301"
        Error a.hcl:1: "10.0.0" in `retry_join` is not the address of an agent; give each its own item, like "10.0.0.2", "consul.example.com:8301" or "[fd00::2]:8301"
        Warning a.hcl:1: `retry_interval` has no effect: it cannot be zero, so it stays 30s; remove it to silence this
        Error a.hcl:1: `advertise_addr` has "10.0.0.7:0", which is not an IP address; write it like "10.0.0.7", "10.0.0.7:9301" or "[fd00::7]:9301"
        Error a.hcl:1: `advertise_reconnect_timeout` is only for clients; remove it from servers
        Error a.hcl:1: "10.0.0.1" in `serf_lan_allowed_cidrs` is not a network; write it like "10.0.0.0/8", or "10.0.0.7/32" for one address
        Warning a.hcl:1: `gossip_lan.probe_timeout` has no effect: it must be below `probe_interval`, so it stays 500ms; remove it to silence this
        Error a.hcl:1: `gossip_lan.gossip_nodes` cannot be 0; make it at least 1
        Error a.hcl:1: gossip on 127.0.0.1:8301 and RPC on 127.0.0.1:8301 would take the same port; give each its own port
        Warning a.hcl:1: `performance.leave_drain_time` has no effect: the time that a leaving server gives its clients is not adjustable; remove it to silence this
        Warning a.hcl:1: `limits.rpc_rate` has no effect: this build does not limit request rates; remove it to silence this
    "#]],
    );
}
