//! Real HAProxy fills a backend from SRV records.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tribune_testkit::{Agent, Http, Port, Process, eventually_eq, json};

use super::{Tally, backend};
use crate::tools;

pub fn run(binary: &Path) -> Result<Tally> {
    let haproxy = tools::debian("haproxy", "haproxy")?;
    let mut tally = Tally::default();
    tally.test("HAProxy follows SRV records", || follows(binary, &haproxy));
    Ok(tally)
}

fn follows(binary: &Path, haproxy: &Path) {
    let agent = Agent::dev(binary).start();
    let frontend = Port::reserve();
    let _haproxy = Process::spawn(
        Command::new(haproxy)
            .args(["-db", "-f"])
            .arg(crate::workspace::path("e2e/haproxy.cfg"))
            .env("FRONTEND", frontend.addr().to_string())
            .env("NAMESERVER", agent.dns_addr().to_string()),
    );
    let register = |id: &'static str, address: Option<&str>| {
        let port = backend::serve(address.unwrap_or("127.0.0.1"), id).port();
        let check = json!({"TTL": "1h", "Status": "passing"});
        let service =
            json!({"ID": id, "Name": "web", "Address": address, "Port": port, "Check": check});
        agent.put("/v1/agent/service/register", service).ok();
    };
    let http = Http::new(frontend.addr());
    let reached = || who_answers(&http);
    eventually_eq(reached, ["503"]);

    // Its SRV target is the node's name; those of the others are under `addr`.
    register("a", None);
    eventually_eq(reached, ["a"]);

    // Five is more than fit a reply without EDNS.
    for (id, last_byte) in [("b", 2), ("c", 3), ("d", 4), ("e", 5)] {
        register(id, Some(&format!("127.0.0.{last_byte}")));
    }
    eventually_eq(reached, ["a", "b", "c", "d", "e"]);

    // The instances go on serving, so only DNS can tell HAProxy to leave them.
    agent.put("/v1/agent/check/fail/service:b", "").ok();
    agent.put("/v1/agent/service/deregister/e", "").ok();
    eventually_eq(reached, ["a", "c", "d"]);

    agent.put("/v1/agent/check/pass/service:b", "").ok();
    eventually_eq(reached, ["a", "b", "c", "d"]);
}

/// The instances, or failures, that answer enough requests to go round the backend several times.
fn who_answers(http: &Http) -> Vec<String> {
    let answers = (0..20).map(|_| match http.request("GET", "/").try_send() {
        Ok(response) if response.status == 200 => response.text(),
        Ok(response) => response.status.to_string(),
        Err(error) => error.to_string(),
    });
    answers.collect::<BTreeSet<_>>().into_iter().collect()
}
