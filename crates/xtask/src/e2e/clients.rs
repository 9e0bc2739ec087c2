//! Programs that people run against Consul, unmodified. Their files are in e2e/clients.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tribune_testkit::{Agent, Http, Output, Port, Process, eventually, eventually_eq, json};

use super::{Tally, backend};
use crate::{tools, workspace};

pub fn run(binary: &Path) -> Result<Tally> {
    let traefik = tools::conda_forge("traefik", "3.7.1")?;
    let tofu = tools::conda_package("opentofu", "1.11.5", "bin/tofu")?;
    let (maven, project) = (tools::debian("mvn", "maven")?, workspace::path("e2e/clients/spring"));
    tools::stdout_of(
        Command::new(maven).args(["--quiet", "--batch-mode", "package"]).current_dir(&project),
    )?;
    let mut tally = Tally::default();
    tally.test("Traefik routes from the catalog", || routes(binary, &traefik));
    tally.test("OpenTofu keeps and locks a state, of any size", || keeps_state(binary, &tofu));
    let application = project.join("target/shop.jar");
    tally.test("Spring Cloud registers, discovers and reads config", || {
        spring(binary, &application)
    });
    Ok(tally)
}

/// Its text if it succeeds, and else its status; empty if nothing answers.
fn fetch(port: &Port, path: &str) -> String {
    match Http::new(port.addr()).request("GET", path).try_send() {
        Ok(response) if response.status == 200 => response.text(),
        Ok(response) => response.status.to_string(),
        Err(_) => String::new(),
    }
}

fn routes(binary: &Path, traefik: &Path) {
    let (agent, door) = (Agent::dev(binary).start(), Port::reserve());
    let _traefik = Process::spawn(Command::new(traefik).current_dir(agent.path("")).args([
        "--global.checkNewVersion=false",
        "--global.sendAnonymousUsage=false",
        &format!("--entryPoints.web.address={}", door.addr()),
        &format!("--providers.consulCatalog.endpoint.address={}", agent.http_addr()),
        "--providers.consulCatalog.exposedByDefault=false",
        "--providers.consulCatalog.watch=true",
        // So that only its watches can tell it of a change.
        "--providers.consulCatalog.refreshInterval=1h",
        "--providers.providersThrottleDuration=10ms",
    ]));
    let register = |id: &'static str| {
        let tags = ["traefik.enable=true", "traefik.http.routers.shop.rule=PathPrefix(`/shop`)"];
        let (port, check) =
            (backend::serve("127.0.0.1", id).port(), json!({"TTL": "1h", "Status": "passing"}));
        let service = json!({"ID": id, "Name": "shop", "Port": port, "Tags": tags, "Check": check});
        agent.put("/v1/agent/service/register", service).ok();
    };
    eventually_eq(|| fetch(&door, "/shop"), "404");
    register("a");
    eventually_eq(|| fetch(&door, "/shop"), "a");
    register("b");
    agent.put("/v1/agent/check/fail/service:a", "").ok();
    eventually_eq(|| [(); 4].map(|()| fetch(&door, "/shop")), ["b"; 4]);
    assert_eq!(fetch(&door, "/other"), "404");
}

fn keeps_state(binary: &Path, tofu: &Path) {
    let agent = Agent::dev(binary).start();
    agent.write("main.tf", fs::read(workspace::path("e2e/clients/main.tf")).expect("the file"));
    let command = |line: &str| {
        let mut command = Command::new(tofu);
        command.current_dir(agent.path("")).args(line.split(' ')).arg("-no-color");
        command.env("CONSUL_HTTP_ADDR", agent.http_addr().to_string());
        command
    };
    let run = |line| Output::of(&mut command(line));
    let keys = || agent.get("/v1/kv/state?keys").ok().text();
    run("init").ok();

    agent.write("release", "");
    run("apply -auto-approve -var=kib=1").ok();
    assert!(agent.get("/v1/kv/state?raw").text().contains("terraform_data"));
    run("apply -auto-approve -var=kib=700").ok();
    assert!(keys().contains("state/tfstate."), "it was not split: {}", keys());
    run("plan -detailed-exitcode -var=kib=700").ok();

    fs::remove_file(agent.path("release")).expect("the file");
    let mut holder = Process::spawn(&mut command("apply -auto-approve -var=kib=2"));
    eventually(|| keys().contains("state/.lockinfo"));
    run("plan -var=kib=3").exits(1).mentions("Error acquiring the state lock");
    agent.write("release", "");
    holder.wait().ok();
    run("plan -detailed-exitcode -var=kib=2").ok();
    assert!(!keys().contains("state/tfstate.") && !keys().contains(".lockinfo"), "{}", keys());
}

fn spring(binary: &Path, application: &Path) {
    let (agent, port) = (Agent::dev(binary).start(), Port::reserve());
    agent.put("/v1/kv/config/shop/greeting", "hello").ok();
    let mut shop = Process::spawn(
        Command::new("java")
            .args(["-XX:TieredStopAtLevel=1", "-jar"])
            .arg(application)
            .arg(format!("--server.port={port}"))
            .arg(format!("--spring.cloud.consul.port={}", agent.http_addr().port())),
    );
    let passing =
        || agent.get("/v1/health/service/shop?passing").json()[0]["Service"]["Port"].clone();
    eventually_eq(passing, port.number());
    assert_eq!(fetch(&port, "/greeting"), "hello");
    agent.put("/v1/kv/config/shop/greeting", "goodbye").ok();
    eventually_eq(|| fetch(&port, "/greeting"), "goodbye");

    agent.put("/v1/agent/service/register", json!({"Name": "stock", "Port": 7001})).ok();
    assert_eq!(fetch(&port, "/find/stock"), "[7001]");
    shop.signal(tribune_testkit::Signal::SIGTERM);
    shop.wait();
    assert_eq!(agent.get("/v1/catalog/service/shop").json(), json!([]));
}
