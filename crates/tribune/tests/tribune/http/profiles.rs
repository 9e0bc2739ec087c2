//! `/debug/pprof`

use tribune_testkit::eventually;

use crate::dev;

#[test]
fn profiles_are_off_until_debugging_is_enabled() {
    let agent = dev().hcl("enable_debug = false").start();
    agent.get("/debug/pprof/heap").has_status(404).mentions("set enable_debug");
    agent.set_hcl("enable_debug = true");
    agent.put("/v1/agent/reload", "").ok();
    agent.get("/debug/pprof/heap").ok().mentions("inuse_space").mentions("[stack]");
    agent.get("/debug/pprof/goroutine").ok().mentions("tasks").mentions("tokio");
    agent.get("/debug/pprof/goroutine?debug=2").has_status(400).mentions("leave ?debug out");
    agent.get("/debug/pprof/mutex").has_status(404).mentions("tribune has profile, heap");
    agent.get("/debug/pprof/profile?seconds=301").has_status(400).mentions("300 or fewer");
}

#[test]
fn a_cpu_profile_names_the_code_that_was_busy() {
    let agent = dev().start();
    eventually(|| {
        let profile =
            agent.request("GET", "/debug/pprof/profile?seconds=1").unhurried().background();
        while !profile.is_answered() {
            agent.get("/v1/agent/self").ok();
        }
        profile.wait().ok().text().contains("tribune_http::")
    });
}

#[test]
fn a_trace_counts_the_runtimes_tasks() {
    let events = dev().start().get("/debug/pprof/trace").ok().json();
    assert!(events[0]["args"]["tasks"].as_u64() > Some(0), "{events}");
}
