//! Sessions, and the locks that end with them.

use std::time::{Duration, Instant};

use tribune_testkit::{Http, eventually, eventually_eq, json};

use crate::fixtures::{add_check, create_session};
use crate::{dev, on_disk};

const SHORT_TTLS: &str = r#"session_ttl_min = "100ms""#;

fn acquire(agent: &Http, key: &str, session: &str) -> bool {
    agent.put(&format!("/v1/kv/{key}?acquire={session}"), "held").ok().json() == true
}

fn exists(agent: &Http, session: &str) -> bool {
    agent.get(&format!("/v1/session/info/{session}")).ok().json()[0].is_object()
}

#[test]
fn a_ttl_outside_the_limits_is_refused_with_them() {
    let agent = dev().start();
    for ttl in ["9s", "25h"] {
        let reply = agent.put("/v1/session/create", json!({"TTL": ttl}));
        assert_ne!(reply.mentions("10s").mentions("24h").status, 200);
    }
    assert_eq!(agent.get("/v1/session/list").json(), json!([]));
}

#[test]
fn a_session_ends_after_its_ttl_and_cannot_be_renewed() {
    let agent = dev().hcl(SHORT_TTLS).start();
    let start = Instant::now();
    let session = create_session(&agent, json!({"TTL": "300ms"}));
    eventually(|| !exists(&agent, &session));
    assert!(start.elapsed() >= Duration::from_millis(300));
    agent.put(&format!("/v1/session/renew/{session}"), "").has_status(404).mentions(&session);
}

#[test]
fn a_renewed_session_outlives_a_younger_one() {
    let agent = dev().hcl(SHORT_TTLS).start();
    let [renewed, neglected] = [(); 2].map(|()| create_session(&agent, json!({"TTL": "2s"})));
    assert!(acquire(&agent, "a", &neglected));
    let watch = agent.watch("/v1/kv/a");
    eventually(|| {
        agent.put(&format!("/v1/session/renew/{renewed}"), "").ok();
        watch.is_answered()
    });
    assert!(watch.wait().json()[0]["Session"].is_null());
    assert!(exists(&agent, &renewed) && !exists(&agent, &neglected));
}

#[test]
fn a_failing_check_releases_or_deletes_what_was_held() {
    let agent = dev().start();
    add_check(&agent, json!({"Name": "alive", "TTL": "1h", "Status": "passing"}));
    for behavior in ["release", "delete"] {
        let session = create_session(&agent, json!({"Behavior": behavior, "Checks": ["alive"]}));
        assert!(acquire(&agent, behavior, &session));
    }
    agent.put("/v1/agent/check/fail/alive", "").ok();
    eventually_eq(|| agent.get("/v1/session/list").json(), json!([]));
    assert_eq!(agent.get("/v1/kv/?keys").json(), json!(["release"]));
    assert!(agent.get("/v1/kv/release").json()[0]["Session"].is_null());
}

#[test]
fn a_lock_delay_follows_a_lost_session_but_not_a_release() {
    let agent = dev().start();
    let [holder, next] = [(); 2].map(|()| create_session(&agent, json!({"LockDelay": "500ms"})));
    assert!(acquire(&agent, "lost", &holder) && !acquire(&agent, "lost", &next));
    let start = Instant::now();
    agent.put(&format!("/v1/session/destroy/{holder}"), "").ok();
    eventually(|| acquire(&agent, "lost", &next));
    assert!(start.elapsed() >= Duration::from_millis(490));
    assert_eq!(agent.get("/v1/kv/lost").json()[0]["LockIndex"], 2);

    let holder = create_session(&agent, json!({"LockDelay": "60s"}));
    assert!(acquire(&agent, "released", &holder));
    agent.put(&format!("/v1/kv/released?release={holder}"), "").ok();
    assert!(acquire(&agent, "released", &next));
}

#[test]
fn locks_and_ttls_survive_a_crash() {
    let mut agent = on_disk().hcl(SHORT_TTLS).start();
    let holder = create_session(&agent, json!({}));
    assert!(acquire(&agent, "a", &holder));
    let expiring = create_session(&agent, json!({"TTL": "500ms"}));
    agent.restart();
    eventually(|| !exists(&agent, &expiring));
    assert_eq!(agent.get("/v1/kv/a").json()[0]["Session"], holder);
}
