//! Blocking queries: what wakes them, and what must not.

use std::time::{Duration, Instant};

use tribune_testkit::{Http, Response, json};

use crate::dev;
use crate::fixtures::{add_service, column, create_session, register};

/// Shows that a query with `wait=100ms` was held for all of it. Load can only make it longer.
#[track_caller]
fn assert_sleeps(agent: &Http, path: &str) -> Response {
    let start = Instant::now();
    let response = agent.get(&format!("{path}&wait=100ms"));
    assert!(start.elapsed() >= Duration::from_millis(100), "woken early: {response:?}");
    response
}

/// A watch on `path` sleeps through `noise`, and is answered with the result of `change`.
#[track_caller]
fn check_watch(agent: &Http, path: &str, noise: impl FnOnce(), change: impl FnOnce()) {
    let before = agent.get(path);
    let watch = agent.watch(path);
    noise();
    let separator = if path.contains('?') { '&' } else { '?' };
    let timed_out = assert_sleeps(agent, &format!("{path}{separator}index={}", before.index()));
    assert_eq!(timed_out.text(), before.text());
    assert!(!watch.is_answered(), "the noise woke {path}");
    change();
    let woken = watch.wait();
    assert!(woken.index() > before.index(), "{woken:?}");
    assert_ne!(woken.text(), before.text());
    assert_eq!(woken.text(), agent.get(path).text());
}

#[test]
fn a_node_sleeps_through_another_nodes_registration() {
    let agent = dev().start();
    register(&agent, "a", "web", &[]);
    for (round, path) in ["/v1/catalog/node/a", "/v1/catalog/node-services/a"].iter().enumerate() {
        let add = |node| register(&agent, node, &format!("service{round}"), &[]);
        check_watch(&agent, path, || add("b"), || add("a"));
    }
    let add_check = |node| {
        let body = json!({"Node": node, "SkipNodeUpdate": true, "Check": {"Name": "disk"}});
        drop(agent.put("/v1/catalog/register", body).ok());
    };
    check_watch(&agent, "/v1/health/node/a", || add_check("b"), || add_check("a"));
}

#[test]
fn a_service_that_does_not_exist_sleeps_until_it_does() {
    let agent = dev().start();
    for (api, name) in [("health", "web"), ("catalog", "db")] {
        let noise = || {
            register(&agent, "b", "other", &[]);
            agent.put("/v1/catalog/deregister", json!({"Node": "b"})).ok();
        };
        let path = format!("/v1/{api}/service/{name}");
        check_watch(&agent, &path, noise, || register(&agent, "a", name, &[]));
    }
}

#[test]
fn an_identical_registration_wakes_nobody() {
    let agent = dev().start();
    register(&agent, "a", "web", &["v1"]);
    check_watch(
        &agent,
        "/v1/health/service/web",
        || register(&agent, "a", "web", &["v1"]),
        || drop(agent.put("/v1/catalog/deregister", json!({"Node": "a"})).ok()),
    );
}

#[test]
fn a_filtered_watch_sleeps_through_what_it_leaves_out() {
    let agent = dev().start();
    for (service, query) in [("web", "tag=blue"), ("db", r#"filter="blue" in Service.Tags"#)] {
        register(&agent, "a", service, &["blue"]);
        check_watch(
            &agent,
            &format!("/v1/health/service/{service}?{query}"),
            || register(&agent, "b", service, &["green"]),
            || register(&agent, "c", service, &["blue"]),
        );
    }
}

#[test]
fn the_list_of_services_sleeps_through_a_further_instance() {
    let agent = dev().start();
    let add = |node, service| register(&agent, node, service, &[]);
    add("a", "web");
    check_watch(&agent, "/v1/catalog/services", || add("b", "web"), || add("b", "db"));
    check_watch(&agent, "/v1/catalog/nodes", || add("a", "db"), || add("c", "db"));
}

#[test]
fn keys_sleep_through_their_neighbours() {
    let agent = dev().start();
    let put = |key: &str, value: &str| drop(agent.put(&format!("/v1/kv/{key}"), value).ok());
    let delete = |key: &str| drop(agent.delete(&format!("/v1/kv/{key}")).ok());
    check_watch(&agent, "/v1/kv/app/a", || put("app/ab", "1"), || put("app/a", "1"));
    check_watch(&agent, "/v1/kv/app/a", || put("app/a", "1"), || put("app/a", "2"));
    check_watch(&agent, "/v1/kv/app/?recurse", || put("apple", "1"), || delete("app/ab"));
    check_watch(&agent, "/v1/kv/app/?keys", || put("app/a", "3"), || put("app/b", "1"));
    check_watch(&agent, "/v1/kv/app/a", || delete("apple"), || delete("app/?recurse"));
}

#[test]
fn a_session_sleeps_through_others_and_its_own_renewal() {
    let agent = dev().start();
    let id = create_session(&agent, json!({"TTL": "1h"}));
    let noise = || {
        create_session(&agent, json!({}));
        agent.put(&format!("/v1/session/renew/{id}"), "").ok();
    };
    let destroy = || drop(agent.put(&format!("/v1/session/destroy/{id}"), "").ok());
    check_watch(&agent, &format!("/v1/session/info/{id}"), noise, destroy);
}

#[test]
fn an_event_watch_sleeps_through_other_names() {
    let agent = dev().start();
    let path = "/v1/event/list?name=deploy";
    let (index, watch) = (agent.get(path).index(), agent.watch(path));
    agent.put("/v1/event/fire/other", "").ok();
    assert_sleeps(&agent, &format!("{path}&index={index}"));
    agent.put("/v1/event/fire/deploy", "v2").ok();
    assert_eq!(column(watch.wait(), "/Payload"), ["djI="]);
}

#[test]
fn a_local_service_blocks_by_hash() {
    let agent = dev().start();
    add_service(&agent, json!({"Name": "web", "Port": 80}));
    let first = agent.get("/v1/agent/service/web").ok();
    let hash = first.header("X-Consul-ContentHash").unwrap();
    assert_eq!(first.json()["ContentHash"], hash);

    let path = format!("/v1/agent/service/web?hash={hash}");
    let watch = agent.request("GET", &path).background();
    add_service(&agent, json!({"Name": "db"}));
    add_service(&agent, json!({"Name": "web", "Port": 80}));
    assert_sleeps(&agent, &path);
    add_service(&agent, json!({"Name": "web", "Port": 81}));
    let woken = watch.wait().ok();
    assert_eq!(woken.json()["Port"], 81);

    let path =
        format!("/v1/agent/service/web?hash={}", woken.header("X-Consul-ContentHash").unwrap());
    let watch = agent.request("GET", &path).background();
    agent.put("/v1/agent/service/deregister/web", "").ok();
    watch.wait().has_status(404);
}

#[test]
fn a_stale_index_is_answered_at_once_and_one_from_the_future_waits() {
    let agent = dev().start();
    agent.put("/v1/kv/a", "1").ok();
    let index = agent.get("/v1/kv/a").index();
    assert_eq!(agent.get(&format!("/v1/kv/a?index={}", index - 1)).index(), index);
    assert_eq!(assert_sleeps(&agent, &format!("/v1/kv/a?index={}", u64::MAX)).index(), index);
}

#[test]
fn the_configuration_bounds_the_wait() {
    let agent = dev().hcl("default_query_time = \"50ms\"\nmax_query_time = \"100ms\"").start();
    let index = agent.get("/v1/kv/a").index();
    for wait in ["", "&wait=10m"] {
        assert_eq!(agent.get(&format!("/v1/kv/a?index={index}{wait}")).index(), index);
    }
}

#[test]
fn one_write_answers_every_watcher() {
    let agent = dev().start();
    let watches: Vec<_> = (0..50).map(|_| agent.watch("/v1/kv/a?raw")).collect();
    agent.put("/v1/kv/a", "news").ok();
    watches.into_iter().for_each(|watch| assert_eq!(watch.wait().ok().text(), "news"));
}
