//! Script checks, and who may define them.

use std::fs::File;
use std::io::read_to_string;
use std::thread;

use nix::sys::stat::Mode;
use tribune_testkit::{Port, eventually, eventually_eq, json};

use crate::fixtures::{add_check, check, output, service_ids, status};
use crate::{dev, on_disk};

const IN_FILE: &str = r#"check { name = "file", args = ["echo", "fine"], interval = "1s" }"#;
const FOR_ALL: &str = "enable_script_checks = true";
const FOR_FILES: &str = "enable_local_script_checks = true";

#[test]
fn scripts_are_off_by_default() {
    dev().hcl(IN_FILE).start_fails().mentions("enable_local_script_checks");
    let agent = dev().start();
    let script = json!({"Name": "c", "Args": ["true"], "Interval": "1s"});
    let reply = agent.put("/v1/agent/check/register", script);
    assert_ne!(reply.mentions("Scripts are disabled").status, 200);
    assert!(check(&agent, "c").is_null());
}

#[test]
fn local_scripts_run_but_none_is_taken_over_http() {
    let agent = dev().hcl(FOR_FILES).hcl(IN_FILE).start();
    eventually_eq(|| output(&agent, "file"), "fine\n");
    for field in ["Args", "ScriptArgs", "script_args", "ARGS"] {
        let service = json!({"Name": "web", "Check": {field: ["true"], "Interval": "1s"}});
        let reply = agent.put("/v1/agent/service/register", service);
        assert_ne!(reply.mentions("from remote calls").status, 200);
    }
    assert!(service_ids(&agent).is_empty());
}

#[test]
fn a_docker_check_is_a_script_that_goes_to_docker_host() {
    let closed = Port::reserve();
    let host = format!("tcp://{}", closed.addr());
    let in_file = IN_FILE.replace("args", "docker_container_id = \"web\", args");
    dev().env("DOCKER_HOST", &host).hcl(&in_file).start_fails().mentions("script checks are off");
    let setup = || dev().env("DOCKER_HOST", &host).hcl(FOR_FILES).hcl(&in_file);
    let guarded = setup().env("DOCKER_TLS_VERIFY", "1").start();
    eventually(|| output(&guarded, "file").contains("asks for TLS"));
    let agent = setup().start();
    eventually(|| {
        output(&agent, "file").starts_with(&format!("docker exec in web through {host}"))
    });
    assert_eq!(check(&agent, "file")["Type"], "docker");
    let sent = json!({"Name": "c", "DockerContainerID": "web", "Args": ["true"], "Interval": "1s"});
    assert_ne!(
        agent.put("/v1/agent/check/register", sent).mentions("from remote calls").status,
        200
    );
}

#[test]
fn a_shell_draws_a_warning_wherever_its_check_is() {
    let check = json!({"Name": "c", "TTL": "1h", "Shell": "/bin/bash"});
    let sidecar = json!({"SidecarService": {"Checks": [check]}});
    for (kind, body) in [
        ("check", check.clone()),
        ("service", json!({"Name": "web", "Check": check})),
        ("service", json!({"Name": "web", "Port": 80, "Connect": sidecar})),
    ] {
        let agent = dev().start();
        agent.put(&format!("/v1/agent/{kind}/register"), body).ok();
        agent.wait_for_log("Shell has no effect");
    }
}

#[test]
fn the_exit_code_is_the_status() {
    let agent = dev().hcl(FOR_ALL).start();
    let cases = [("exit 0", "passing"), ("exit 1", "warning"), ("exit 2", "critical")];
    for (script, _) in cases {
        let args = ["sh", "-c", &format!("echo ran; {script}")];
        add_check(&agent, json!({"Name": script, "Args": args, "Interval": "1h"}));
    }
    for (script, expected) in cases {
        eventually_eq(|| output(&agent, script), "ran\n");
        assert_eq!(status(&agent, script), expected);
    }
}

#[test]
fn the_process_group_dies_at_the_timeout() {
    let mut agent = dev().hcl(FOR_ALL).start();
    let pipe = agent.path("alive");
    nix::unistd::mkfifo(&pipe, Mode::S_IRWXU).unwrap();
    // The pipe ends only once the script's own child, which holds it, is gone.
    let reader = thread::spawn(|| read_to_string(File::open(pipe)?));
    let args = ["sh", "-c", "sleep 600 > alive & wait"];
    add_check(&agent, json!({"Name": "c", "Args": args, "Interval": "1s", "Timeout": "500ms"}));
    eventually(|| reader.is_finished());
    reader.join().unwrap().unwrap();
    eventually(|| output(&agent, "c").starts_with("Timed out (500ms)"));
    // Killing the agent instead would leave its next probe waiting on the pipe for ever.
    agent.stop();
}

#[test]
fn a_saved_script_stops_running_once_scripts_are_forbidden() {
    let mut agent = on_disk().hcl(FOR_ALL).start();
    add_check(&agent, json!({"Name": "c", "Args": ["true"], "Interval": "1s"}));
    eventually_eq(|| status(&agent, "c"), "passing");
    agent.set_hcl(FOR_FILES);
    agent.restart();
    eventually(|| output(&agent, "c").contains("Scripts are disabled"));
    assert_eq!(status(&agent, "c"), "critical");
}
