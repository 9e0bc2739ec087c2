//! `lock`

use tribune_testkit::{Agent, Process, Signal, eventually, json};

use crate::dev;
use crate::fixtures::column;

/// Says that it runs, and that it was told to stop. It ends by itself if the test has gone.
const HOLD: &str =
    "trap 'echo stopped; exit' TERM; echo held; while [ -e base.json ]; do sleep 0.1; done";

fn lock(agent: &Agent, args: &[&str]) -> Process {
    let mut command = agent.command(&["lock"]);
    Process::spawn_with_stdin(command.args(args).env("SHELL", "/bin/sh"), "input\n")
}

fn hold(agent: &Agent, limit: &str) -> Process {
    let holder = lock(agent, &[limit, "job", HOLD]);
    eventually(|| holder.stdout() == "held\n");
    holder
}

#[track_caller]
fn assert_nothing_is_left(agent: &Agent) {
    assert_eq!(agent.get("/v1/kv/?keys").json(), json!([]));
    assert_eq!(agent.get("/v1/session/list").json(), json!([]));
}

#[test]
fn the_child_runs_and_its_failure_counts_only_when_asked() {
    let agent = dev().start();
    let run = |args: &[&str]| lock(&agent, args).wait();
    run(&["job", "echo $CONSUL_LOCK_HELD; cat"]).prints("true\n");
    run(&["-pass-stdin", "job", "cat"]).prints("input\n");
    run(&["-shell=false", "job", "echo", "$HOME"]).prints("$HOME\n");
    run(&["job", "exit 3"]).ok().mentions("Error running handler: exit status 3");
    run(&["-child-exit-code", "job", "exit 3"]).exits(2);
    run(&["-child-exit-code", "-shell=false", "job", "./absent"]).exits(2).mentions("absent");
    run(&["job"]).fails_with("child command must be specified");
    assert_nothing_is_left(&agent);
}

#[test]
fn contenders_take_turns() {
    let agent = dev().start();
    agent.write("count", "0");
    let add_one = "mkdir inside && n=$(cat count) && echo $((n + 1)) > count && rmdir inside";
    let contenders = [(); 5].map(|()| lock(&agent, &["-child-exit-code", "job", add_one]));
    contenders.into_iter().for_each(|mut contender| drop(contender.wait().ok()));
    assert_eq!(agent.read("count"), "5\n");
    assert_nothing_is_left(&agent);
}

#[test]
fn a_signal_stops_the_child_and_hands_the_lock_on() {
    let agent = dev().start();
    let mut holder = hold(&agent, "-n=1");
    lock(&agent, &["-timeout=50ms", "job", "echo no"]).wait().fails_with("timeout");
    let mut next = lock(&agent, &["job", "echo next"]);
    holder.signal(Signal::SIGTERM);
    holder.wait().prints("held\nstopped\n");
    next.wait().prints("next\n");
}

#[test]
fn a_semaphore_admits_its_limit() {
    let agent = dev().start();
    let holders = [(); 2].map(|()| hold(&agent, "-n=2"));
    let contend = |limit| lock(&agent, &[limit, "-timeout=50ms", "job", "echo no"]).wait();
    contend("-n=2").fails_with("timeout");
    contend("-n=3").fails_with("limit conflict");
    contend("-n=1").fails_with("does not match lock use");
    for mut holder in holders {
        holder.signal(Signal::SIGTERM);
        holder.wait().ok();
    }
    assert_nothing_is_left(&agent);
}

#[test]
fn losing_the_session_stops_the_child() {
    let agent = dev().start();
    let mut holder = hold(&agent, "-n=1");
    let session = column(agent.get("/v1/session/list"), "/ID").concat();
    agent.put(&format!("/v1/session/destroy/{session}"), "").ok();
    holder.wait().mentions("Lock lost").mentions("stopped");
}

#[test]
fn losing_the_agent_stops_the_child() {
    let mut agent = dev().start();
    let mut holder = hold(&agent, "-monitor-retry=0");
    agent.kill();
    holder.wait().exits(1).mentions("Lock lost").mentions("stopped");
}
