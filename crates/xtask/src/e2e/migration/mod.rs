//! Moving in from a real Consul and back, and the doctor on that Consul.

mod data;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use tribune_testkit::{Agent, Doctor, Http, Output, Setup, Value, eventually, eventually_eq, json};

use super::Tally;
use crate::tools;

const ROOT: &str = "5ec2e700-aaaa-4bbb-8ccc-000000000001";
/// The management token of the new datacenter, until it has the old one's.
const NEWCOMER: &str = "5ec2e700-aaaa-4bbb-8ccc-000000000002";
const NODE_ID: &str = "0a0a0a0a-0000-4000-8000-00000000000a";

struct Programs<'a> {
    consul: &'a Path,
    tribune: &'a Path,
    openssl: &'a Path,
}

pub fn run(tribune: &Path) -> Result<Tally> {
    let (consul, openssl) = (tools::consul()?, tools::debian("openssl", "openssl")?);
    let programs = Programs { consul: &consul, tribune, openssl: &openssl };
    let mut tally = Tally::default();
    tally.test("every kind of data moves in, and the diff is empty", || moves_whole(&programs));
    tally.test("what cannot be carried is listed, and needs a flag", || lists_losses(&programs));
    tally.test("the doctor finds and mends Consul's tokens", || examines_consul(&programs));
    Ok(tally)
}

fn guarded(setup: Setup, tokens: &str, root: &str) -> (Agent, Http) {
    let acl =
        format!(r#"acl {{ enabled = true, default_policy = "deny", tokens {{ {tokens} }} }}"#);
    let settings = format!(
        "node_id = {NODE_ID:?}\nconnect {{ enabled = true }}\nperformance {{ raft_multiplier = 1 }}"
    );
    let agent = setup.hcl(acl).hcl(settings).spawn();
    let root = agent.with_token(root);
    let has =
        |path, text| root.request("GET", path).try_send().is_ok_and(|it| it.text().contains(text));
    eventually(|| {
        has("/v1/health/service/consul", "serfHealth") && has("/v1/acl/tokens", "AccessorID")
    });
    eventually(|| has("/v1/connect/ca/roots", "RootCert"));
    (agent, root)
}

impl Programs<'_> {
    fn old(&self) -> (Agent, Http) {
        guarded(Agent::on_disk(self.consul), &format!("master = {ROOT:?}, agent = {ROOT:?}"), ROOT)
    }

    /// With `old.snap` in its directory.
    fn new_beside(&self, old: &Http) -> Agent {
        let setup =
            Agent::on_disk(self.tribune).file("old.snap", old.get("/v1/snapshot").ok().body);
        let (mut agent, _) =
            guarded(setup, &format!("initial_management = {NEWCOMER:?}"), NEWCOMER);
        agent.set_hcl(agent.read("conf.d/agent.hcl").replace(NEWCOMER, ROOT));
        agent.wait_until_listening();
        agent
    }
}

fn restore(new: &Agent, flags: &[&str]) -> Output {
    new.cli(&[&["snapshot", "restore", "-token", NEWCOMER], flags].concat())
}

/// The first management token has done its work.
fn retire_newcomer(new: &Agent) {
    let own = || new.with_token(NEWCOMER).get("/v1/acl/token/self");
    eventually(|| own().status == 200);
    let accessor = own().json()["AccessorID"].take();
    new.with_token(ROOT).delete(&format!("/v1/acl/token/{}", text(&accessor))).ok();
}

fn diff(old: &Agent, new: &Agent) -> Output {
    let [from, to] = [old, new].map(|agent| agent.http_addr().to_string());
    new.cli(&["migrate", "diff", "-token", ROOT, "-from", &from, "-to", &to])
}

fn text(value: &Value) -> &str {
    value.as_str().expect("text")
}

fn moves_whole(programs: &Programs) {
    let (old, old_root) = programs.old();
    let made = data::fill(&old_root);
    let leaf =
        |root: &Http| root.get("/v1/agent/connect/ca/leaf/web").ok().json()["CertPEM"].take();
    let old_leaf = leaf(&old_root);
    let mut new = programs.new_beside(&old_root);
    let root = new.with_token(ROOT);
    let inspected = new.cli(&["snapshot", "inspect", "-format=json", "old.snap"]).ok().json();
    assert_eq!(inspected["Losses"], json!({}));

    let whole = fs::read(new.path("old.snap")).expect("the snapshot");
    new.write("cut.snap", &whole[..whole.len() - 20]);
    restore(&new, &["cut.snap"]).fails_with("damaged or cut short");
    root.get("/v1/acl/token/self").has_status(403);

    restore(&new, &["old.snap"]).ok();
    retire_newcomer(&new);
    let summary = diff(&old, &new).ok().stdout;
    for kind in data::KINDS {
        assert!(summary.contains(&format!(" {kind}: ")), "{kind} was not compared: {summary}");
    }
    print!("     {summary}");
    new.respawn();
    eventually(|| diff(&old, &new).status.success());

    // Tokens, locks and indexes go on where they were.
    let app = new.with_token(&made.app_token);
    assert_eq!(app.get("/v1/kv/app/binary?raw").ok().body, data::BINARY);
    app.get("/v1/kv/other").has_status(403);
    app.put(&format!("/v1/session/renew/{}", made.session), "").ok();
    let [was, is] = [&old_root, &root].map(|it| it.get("/v1/kv/app/leader").ok().json());
    assert_eq!(was, is);
    let index = old_root.get("/v1/kv/app/colour").json()[0]["ModifyIndex"].take();
    assert_eq!(app.put(&format!("/v1/kv/app/colour?cas={index}"), "next").ok().json(), true);
    let saved_at = inspected["Meta"]["Index"].as_u64().expect("an index");
    assert!(app.get("/v1/kv/app/colour").index() > saved_at);
    new.put("/v1/acl/bootstrap", "").has_status(403);
    assert_eq!(
        root.get("/v1/query/nearest-db/execute").ok().json()["Nodes"][0]["Node"]["Node"],
        "external"
    );
    let allows = |source| {
        root.get(&format!("/v1/connect/intentions/check?source={source}&destination=db")).json()
    };
    assert_eq!(["web", "intruder"].map(|source| allows(source)["Allowed"].take()), [true, false]);

    // Each side accepts the other's certificates.
    for (leaf, roots) in [(old_leaf, &root), (leaf(&root), &old_root)] {
        let roots = roots.get("/v1/connect/ca/roots").ok().json();
        let roots = roots["Roots"].as_array().into_iter().flatten().map(|it| text(&it["RootCert"]));
        new.write("roots.pem", roots.collect::<String>());
        new.write("leaf.pem", text(&leaf));
        let mut openssl = Command::new(programs.openssl);
        let verify = ["verify", "-CAfile", "roots.pem", "-untrusted", "leaf.pem", "leaf.pem"];
        Output::of(openssl.current_dir(new.path("")).args(verify)).ok();
    }

    root.delete("/v1/kv/app/binary").ok();
    root.put("/v1/config", json!({"Kind": "service-defaults", "Name": "db", "Protocol": "grpc"}))
        .ok();
    assert_eq!(
        diff(&old, &new).exits(2).stdout,
        concat!(
            "~ config-entry \"service-defaults/db\" differs in Protocol, from \"tcp\" to \"grpc\"\n",
            "- key \"app/binary\" is only in the old datacenter\n",
            "~ key \"app/colour\" differs in Value\n",
        )
    );

    // The way back, as the guide has it.
    old.write("keys.json", new.cli(&["kv", "export", "-token", ROOT]).ok().stdout);
    old.cli(&["kv", "import", "-token", ROOT, "@keys.json"]).ok();
    assert_eq!(old_root.get("/v1/kv/app/colour?raw").text(), "next");
    let entry = new.cli(&["config", "read", "-token", ROOT, "-kind=service-defaults", "-name=db"]);
    old.write("entry.json", entry.ok().stdout);
    old.cli(&["config", "write", "-token", ROOT, "entry.json"]).ok();
    assert_eq!(
        diff(&old, &new).exits(2).stdout,
        concat!(
            "- key \"app/binary\" is only in the old datacenter\n",
            // Any plain write resets it.
            "~ key \"app/leader\" differs in LockIndex, from none to 1\n",
        )
    );
}

fn lists_losses(programs: &Programs) {
    let (old, old_root) = programs.old();
    old_root.put("/v1/kv/kept", "yes").ok();
    data::add_what_tribune_lacks(&old_root);
    let new = programs.new_beside(&old_root);
    let listed = |output: Output| {
        let lines = [
            "ACLToken: 1",
            "PreparedQuery: 1",
            "Service: 1",
            "edge/gateway: this version of tribune does not have",
        ];
        lines.into_iter().fold(output, Output::mentions)
    };
    listed(new.cli(&["snapshot", "inspect", "old.snap"]).ok());
    listed(restore(&new, &["old.snap"]).fails_with("-allow-loss"));
    new.with_token(NEWCOMER).get("/v1/kv/kept").has_status(404);

    listed(restore(&new, &["-allow-loss", "old.snap"]).ok());
    retire_newcomer(&new);
    let differences = diff(&old, &new).exits(2).stdout;
    let kinds = Vec::from_iter(differences.lines().filter_map(|line| line.split(" \"").next()));
    assert_eq!(kinds, ["- query", "- service", "- token"], "{differences}");

    let elsewhere = Agent::dev(programs.tribune).flag("-datacenter=east").start();
    let archive = fs::read(new.path("old.snap")).expect("the snapshot");
    elsewhere.put("/v1/snapshot?allow-loss", &archive[..]).mentions("of the datacenter \"dc1\"");
}

fn examines_consul(programs: &Programs) {
    let setup = Agent::on_disk(programs.consul).hcl(r#"service { name = "web" }"#);
    let (consul, root) = guarded(setup, &format!("master = {ROOT:?}"), ROOT);
    let doctor = Doctor::of(programs.tribune, &consul).env("CONSUL_HTTP_TOKEN", ROOT);
    doctor.apply(&doctor.finds("agent-token", "tagged addresses"));
    doctor.finds("service-token", "web");
    doctor.apply(&doctor.finds("dns-token", "set-agent-token default"));
    root.put("/v1/agent/service/register", json!({"Name": "web"})).ok();
    eventually_eq(|| consul.dns("web.service.consul", "A").answers(), ["127.0.0.1"]);
    let doctor = doctor.args(&["-config-file=base.json", "-config-dir=conf.d"]);
    doctor.finds_nothing();

    let doctor = doctor.args(&["-from=web", "-to=consul"]);
    doctor.apply(&doctor.finds("path-intention", "the default is to deny"));
    doctor.finds("path-sidecar", "has no sidecar");
}
