//! `watch`

use tribune_testkit::{Process, Signal, eventually, eventually_eq, json};

use crate::fixtures::add_service;
use crate::{dev, on_disk};

#[test]
fn without_a_handler_the_result_is_printed_once() {
    let agent = dev().start();
    agent.put("/v1/kv/app/a", "1").ok();
    agent.put("/v1/event/fire/deploy", "").ok();
    add_service(&agent, json!({"Name": "web", "Tags": ["v1"], "Check": {"TTL": "1h"}}));
    for (flags, pointer, expected) in [
        ("-type=key -key=app/a", "/Value", json!("MQ==")),
        ("-type=key -key=absent", "", json!(null)),
        ("-type=keyprefix -prefix=app/", "/0/Key", json!("app/a")),
        ("-type=services -format=json", "/web", json!(["v1"])),
        ("-type=nodes", "/0/Node", json!("n1")),
        ("-type=service -service=web -tag=v1", "/0/Service/ID", json!("web")),
        ("-type=service -service=web -passingonly true", "", json!([])),
        ("-type=checks -state=critical", "/0/CheckID", json!("service:web")),
        ("-type=event -name=deploy", "/0/Name", json!("deploy")),
    ] {
        let args: Vec<_> = ["watch"].into_iter().chain(flags.split(' ')).collect();
        assert_eq!(agent.cli(&args).ok().json().pointer(pointer), Some(&expected), "{flags}");
    }
}

#[test]
fn mistakes_and_a_failing_handler_exit_with_1() {
    let agent = dev().start();
    agent.cli(&["watch"]).fails_with("-type");
    agent.cli(&["watch", "-type=key"]).fails_with("-key");
    agent.cli(&["watch", "-type=nodes", "-tag=a"]).fails_with("-tag does not apply");
    agent.cli(&["watch", "-type=nodes", "-filter=Colour == red", "cat"]).fails_with("Colour");
    agent.cli(&["watch", "-type=nodes", "exit 3"]).fails_with("exit status 3");
}

#[test]
fn the_handler_sees_each_change_once_even_across_a_restart() {
    let mut agent = on_disk().start();
    agent.put("/v1/kv/a", "one").ok();
    let mut command = agent.command(&["watch", "-type=key", "-key=a", "echo $CONSUL_INDEX $(cat)"]);
    let mut watch = Process::spawn(command.env("SHELL", "/bin/sh"));
    eventually_eq(|| watch.stdout().lines().count(), 1);
    assert!(watch.stdout().starts_with(&format!("{} {{", agent.get("/v1/kv/a").index())));

    agent.restart();
    agent.put("/v1/kv/ab", "noise").ok();
    agent.put("/v1/kv/a", "two").ok();
    eventually(|| watch.stdout().contains("dHdv"));
    agent.delete("/v1/kv/a").ok();
    eventually(|| watch.stdout().ends_with(" null\n"));
    watch.signal(Signal::SIGTERM);
    assert_eq!(watch.wait().ok().stdout.lines().count(), 3);
}
