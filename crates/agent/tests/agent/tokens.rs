//! Which token each write goes with, under a default of deny.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tribune_model::{AgentTokens, Node, Registration, Request, Secret, Status};
use tribune_seam::{Local, Token};

use crate::cluster::{Fault, TestCluster};
use crate::{Fixture, NO_TOKEN, NODE, config, seconds, until, with_ttl};

/// It cannot even see a service.
const NODE_ONLY: &str = r#"node "here" { policy = "write" }"#;

fn secret(text: &str) -> Option<Secret> {
    Some(Secret(text.into()))
}

/// Each of `web` and `db` may write the service of its name. The leader has listed the node.
fn cluster(tokens: AgentTokens) -> Arc<TestCluster> {
    let cluster = Arc::new(TestCluster::default());
    cluster.grant("node", NODE_ONLY);
    for name in ["web", "db"] {
        cluster.grant(name, &format!(r#"service "{name}" {{ policy = "write" }}"#));
    }
    let node = Node { name: NODE.into(), address: "127.0.0.9".into(), ..Node::default() };
    let registration = Registration { node, ..Registration::default() };
    cluster.apply(Request::Register(Box::new(registration))).unwrap();
    *cluster.agent_tokens.lock() = tokens;
    cluster
}

fn agent_token() -> AgentTokens {
    AgentTokens { agent: secret("node"), ..AgentTokens::default() }
}

fn owned(name: &str, token: &str) -> Value {
    let mut definition = with_ttl(name, "1000h");
    definition["Token"] = token.into();
    definition
}

async fn start(tokens: AgentTokens, directory: Option<&Path>) -> Fixture {
    let it = Fixture::start(config([]), directory, cluster(tokens)).await.unwrap();
    it.agent.synced().await;
    it
}

fn definitions(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory.join("definitions")).unwrap().map(|it| it.unwrap().path()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_refusal_holds_up_nothing_else_and_a_new_token_is_used_at_once() {
    let settings = config([owned("web", "web"), owned("other", "web"), with_ttl("db", "1h")]);
    let it = Fixture::start(settings, None, cluster(AgentTokens::default())).await.unwrap();
    it.agent.synced().await;
    assert_eq!(it.cluster.summary(), "web web:critical");
    assert_eq!(it.cluster.listed().unwrap().node.address, "127.0.0.9");

    sleep(seconds(600)).await;
    let (before, reads) = (Instant::now(), it.cluster.reads.lock().len());
    assert!(reads < 40, "{reads} reconciliations");
    it.guard
        .reload(&AgentTokens { config_file_service_registration: secret("db"), ..agent_token() });
    it.agent.tokens_changed();
    until(|| it.cluster.summary() == "db web db:critical web:critical").await;
    assert!(before.elapsed() < seconds(1));
    assert_eq!(it.cluster.listed().unwrap().node.address, "127.0.0.1");
}

#[tokio::test(start_paused = true)]
async fn only_the_default_token_stands_in_for_a_registration_over_the_api() {
    let tokens = AgentTokens {
        default: secret("web"),
        config_file_service_registration: secret("db"),
        ..agent_token()
    };
    let it = start(tokens, None).await;
    it.register(with_ttl("web", "1h")).await;
    it.register(with_ttl("db", "1h")).await;
    assert_eq!(it.cluster.summary(), "web web:critical");
    it.register(owned("db", "db")).await;
    it.assert_has("db web db:critical web:critical");
}

#[tokio::test(start_paused = true)]
async fn an_unknown_agent_token_keeps_no_service_out() {
    let it = start(AgentTokens { agent: secret("typo"), ..AgentTokens::default() }, None).await;
    it.register(owned("web", "web")).await;
    it.agent
        .set_maintenance(Some("web"), Some(String::new()), &Token(Some("web".into())))
        .await
        .unwrap();
    it.assert_has("web _service_maintenance:web:critical web:critical");
}

#[tokio::test(start_paused = true)]
async fn results_go_on_under_the_agent_token_when_their_own_is_deleted() {
    let it = start(agent_token(), None).await;
    it.cluster.grant("node", &format!("{NODE_ONLY}\nservice_prefix \"\" {{ policy = \"write\" }}"));
    it.register(owned("web", "web")).await;
    it.cluster.revoke("web");
    it.report("web", Status::Passing, "").await;
    it.assert_has("web web:passing");

    // After an outage a result goes with its service, which the agent token must not bring in.
    it.cluster.set_faults(Fault::NoLeader, Fault::NoLeader);
    it.report("web", Status::Warning, "").await;
    it.register(owned("db", "web")).await;
    sleep(seconds(30)).await;
    it.cluster.set_faults(Fault::NoLeader, Fault::None);
    it.report("web", Status::Critical, "").await;
    until(|| it.cluster.summary() == "web web:critical").await;
    it.cluster.set_faults(Fault::None, Fault::None);
    sleep(seconds(300)).await;
    assert_eq!(it.cluster.summary(), "web web:critical");
}

#[tokio::test(start_paused = true)]
async fn any_one_of_three_tokens_removes_a_service() {
    for (tokens, caller, revoked) in [
        (AgentTokens::default(), Some("node"), "web"),
        (agent_token(), None, "web"),
        (AgentTokens::default(), None, "db"),
    ] {
        let it = start(tokens, None).await;
        it.register(owned("web", "web")).await;
        it.assert_has("web web:critical");
        it.cluster.revoke(revoked);
        it.agent.deregister_service("web", &Token(caller.map(String::from))).await.unwrap();
        it.assert_has("");
        it.cluster.take_writes();
        sleep(seconds(300)).await;
        assert!(
            it.cluster
                .take_writes()
                .iter()
                .all(|it| matches!(it, Request::Register(it) if it.service.is_none()))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn tokens_and_unfinished_removals_outlast_a_restart() {
    let directory = tempfile::tempdir().unwrap();
    let it = start(agent_token(), Some(directory.path())).await;
    it.register(owned("web", "web")).await;
    it.register(owned("db", "db")).await;
    it.cluster.revoke("web");
    it.cluster.set_faults(Fault::Hang, Fault::Hang);
    it.agent.deregister_service("web", &NO_TOKEN).await.unwrap();
    it.report("db", Status::Passing, "").await;
    let modes = definitions(directory.path())
        .into_iter()
        .map(|it| it.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600; 2]);

    it.agent.shutdown().await;
    it.cluster.set_faults(Fault::None, Fault::None);
    assert_eq!(it.cluster.summary(), "db web db:critical web:critical");
    let it = it.restart(config([]), Some(directory.path())).await;
    it.comes_to_have("db db:passing").await;
    until(|| definitions(directory.path()).len() == 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_that_comes_back_before_its_removal_stays_without_its_old_check() {
    let directory = tempfile::tempdir().unwrap();
    let it = start(AgentTokens::default(), Some(directory.path())).await;
    it.register(owned("web", "web")).await;
    it.cluster.set_faults(Fault::NoLeader, Fault::NoLeader);
    it.agent.deregister_service("web", &NO_TOKEN).await.unwrap();
    it.register(json!({"Name": "web", "Token": "web"})).await;
    it.cluster.set_faults(Fault::None, Fault::None);
    it.comes_to_have("web").await;
    let file = definitions(directory.path()).remove(0);
    until(|| !fs::read_to_string(&file).unwrap().contains("removals")).await;
}

#[tokio::test(start_paused = true)]
async fn an_alias_reads_with_its_own_token_or_else_the_agents() {
    let it = start(agent_token(), None).await;
    it.cluster.put("there", None, Vec::new());
    it.cluster.grant("node", r#"node_prefix "" { policy = "write" }"#);
    it.add_check(json!({"Name": "agents", "AliasNode": "there"})).await;
    it.add_check(json!({"Name": "own", "AliasNode": "there", "Token": "web"})).await;
    until(|| it.check("agents").status == Status::Passing).await;
    until(|| it.check("own").output.contains("could not be found")).await;
}

#[tokio::test(start_paused = true)]
async fn format_1_with_tokens_and_removals_is_still_read() {
    let directory = tempfile::tempdir().unwrap();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1-tokens");
    fs::create_dir(directory.path().join("definitions")).unwrap();
    for file in definitions(&fixture) {
        fs::copy(&file, directory.path().join("definitions").join(file.file_name().unwrap()))
            .unwrap();
    }
    let cluster = cluster(AgentTokens::default());
    cluster.put(NODE, Some(crate::service(json!({"Name": "web"})).service), Vec::new());
    let it = Fixture::start(config([]), Some(directory.path()), cluster).await.unwrap();
    it.comes_to_have("db db:critical").await;
    it.report("db", Status::Passing, "").await;
    it.assert_has("db db:passing");
}
