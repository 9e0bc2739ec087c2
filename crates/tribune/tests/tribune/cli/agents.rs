//! `members`, `info`, `maint`, `event` and `leave`, and how a command finds its agent.

use tribune_testkit::{Output, Port, Stub, json};

use crate::dev;
use crate::fixtures::{add_service, column};

#[test]
fn members_lists_and_exits_with_2_if_none_match() {
    let agent = dev().start();
    let table = agent.cli(&["members"]).ok().stdout;
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
    assert_eq!(rows[0].join(" "), "Node Address Status Type Build Protocol DC Partition Segment");
    assert_eq!([0, 2, 3, 6, 8].map(|at| rows[1][at]), ["n1", "alive", "server", "dc1", "<all>"]);
    agent.cli(&["members", "-detailed"]).ok().mentions("role=consul");
    assert_eq!(agent.cli(&["members", "-format=json"]).ok().json()[0]["Name"], "n1");
    for none in ["-status=failed", "-filter=Name == other"] {
        assert_eq!(agent.cli(&["members", none]).exits(2).text(), "");
    }
}

#[test]
fn info_prints_sections() {
    let agent = dev().hcl(r#"service { name = "web" }"#).start();
    agent.cli(&["info"]).ok().mentions("\tservices = 1\n").mentions("raft:\n");
    assert_eq!(agent.cli(&["info", "-format=json"]).ok().json()["raft"]["state"], "Leader");
}

#[test]
fn maint_takes_a_node_or_service_out_and_lists_it() {
    let agent = dev().start();
    add_service(&agent, json!({"Name": "web"}));
    agent
        .cli(&["maint", "-enable", "-service=web", "-reason=a & b"])
        .prints("Service maintenance is now enabled for \"web\"\n");
    assert!(agent.dns("web.service.consul", "A").answers().is_empty());
    agent.cli(&["maint", "-enable", "-reason=disk"]).prints("Node maintenance is now enabled\n");
    agent.cli(&["maint"]).prints(
        "Node:\n  Name:   n1\n  Reason: disk\n\nService:\n  ID:     web\n  Reason: a & b\n\n",
    );
    assert_eq!(agent.cli(&["maint", "-format=json"]).ok().json()[1]["ServiceID"], "web");

    agent.cli(&["maint", "-disable"]).prints("Node maintenance is now disabled\n");
    agent.cli(&["maint", "-disable", "-service=web"]).ok();
    agent.cli(&["maint", "-format=json"]).prints("[]\n");
    agent.cli(&["maint", "-enable", "-disable"]).fails_with("Only one of");
    agent.cli(&["maint", "-enable", "-service=db"]).fails_with("Unknown service ID");
}

#[test]
fn event_prints_the_id_of_what_it_fired() {
    let agent = dev().start();
    agent.cli(&["event", "-name=deploy", "-node=elsewhere"]).ok();
    let watch = agent.watch("/v1/event/list");
    let fired = agent.cli(&["event", "-name=deploy", "v2"]).ok().stdout;
    assert_eq!(fired, format!("Event ID: {}\n", column(watch.wait(), "/ID").concat()));
    agent.cli(&["event"]).fails_with("Event name must be specified");
    agent.cli(&["event", "-name=a", "-tag=b"]).fails_with("without service filter");
}

#[test]
fn leave_stops_the_agent_and_later_commands_say_what_to_try() {
    let mut agent = dev().start();
    agent.cli(&["leave"]).prints("Graceful leave complete\n");
    agent.wait_for_exit().ok();
    for command in [
        "members",
        "info",
        "monitor",
        "kv get a",
        "catalog nodes",
        "lock a true",
        "watch -type=nodes",
    ] {
        let failure = agent.cli(&Vec::from_iter(command.split(' ')));
        failure.fails_with(&agent.http_addr().to_string()).mentions("CONSUL_HTTP_ADDR");
    }
}

#[test]
fn flags_win_over_the_environment() {
    let (agent, closed) = (dev().start(), Port::reserve());
    let mut command = agent.command(&["members", "-http-addr", &agent.http_addr().to_string()]);
    Output::of(command.env("CONSUL_HTTP_ADDR", closed.addr().to_string())).ok();

    let other = Stub::answering(&[403]);
    agent.write("token", "\u{feff}from-file\r\n");
    for (flag, token) in
        [("-token=", "from-env"), ("-token=a", "a"), ("-token-file=token", "from-file")]
    {
        let mut command = agent.command(&["info", "-http-addr", &other.url(), flag]);
        Output::of(command.env("CONSUL_HTTP_TOKEN", "from-env")).fails_with("403");
        let request = other.received().pop().unwrap().to_lowercase();
        assert!(request.contains(&format!("x-consul-token: {token}\r\n")), "{request}");
    }
}

#[test]
fn another_programs_port_is_not_taken_for_an_agent() {
    let agent = dev().start();
    for (status, phrase) in [(200, "not what an agent sends"), (404, "404")] {
        let other = Stub::answering(&[status]);
        agent.cli(&["kv", "get", "-recurse", "-http-addr", &other.url()]).fails_with(phrase);
    }
}
