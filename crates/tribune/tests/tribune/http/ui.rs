//! The web UI's files, the list that it reads, and writes from other sites.

use tribune_testkit::{Agent, eventually_eq, json};

use crate::fixtures::add_service;
use crate::{TRIBUNE, dev};

#[test]
fn the_page_is_served_only_where_it_is_asked_for() {
    let agent = Agent::on_disk(TRIBUNE).file("site/index.html", "mine").start();
    agent.get("/ui/").has_status(404).mentions("ui_config { enabled = true }");
    let reload = |settings: &str| {
        agent.set_hcl(format!("ui_config {{ {settings} }}"));
        agent.cli(&["reload"]).ok();
    };
    reload("enabled = true");
    for path in ["/", "/ui"] {
        assert_eq!(agent.get(path).header("location"), Some("/ui/"));
    }
    let page = agent.get("/ui/").ok().mentions("<title>");
    assert!(page.header("content-security-policy").unwrap().contains("frame-ancestors 'none'"));

    reload("dir = \"site\", content_path = \"consul\"");
    assert_eq!(agent.get("/consul/").text(), "mine");
    agent.get("/ui/").has_status(404).mentions("/consul/");
    for path in ["/consul/absent", "/consul/%2e%2e/base.json", "/consul/..%2fbase.json"] {
        assert!(!agent.get(path).text().contains("node_name"), "{path}");
    }
}

#[test]
fn another_site_writes_only_if_it_is_invited() {
    let agent = dev().start();
    let intention = json!({"SourceName": "*", "DestinationName": "*", "Action": "allow"});
    let post = || {
        let request = agent.request("POST", "/v1/connect/intentions").body(intention.clone());
        request.header("Origin", "https://other.test").header("X-Consul-Token", "any").send()
    };
    post().has_status(403).mentions("another site's");
    assert_eq!(agent.get("/v1/connect/intentions").json(), json!([]));
    agent.set_hcl(r#"http_config { response_headers { Access-Control-Allow-Origin = "https://other.test" } }"#);
    agent.cli(&["reload"]).ok();
    post().ok();
}

#[test]
fn the_list_of_services_counts_each_instance_by_its_worst_check() {
    let agent = dev().start();
    for (id, status) in [("a", "passing"), ("b", "warning"), ("c", "critical")] {
        add_service(
            &agent,
            json!({"ID": id, "Name": "web", "Tags": [id], "Check": {"TTL": "1h", "Status": status}}),
        );
    }
    let counts = |list: tribune_testkit::Response| {
        let web = list.json()[1].take();
        json!([
            web["Tags"],
            web["InstancesPassing"],
            web["InstancesWarning"],
            web["InstancesCritical"]
        ])
    };
    let path = "/v1/internal/ui/services";
    eventually_eq(|| counts(agent.get(path)), json!([["a", "b", "c"], 1, 1, 1]));
    let watch = agent.watch(path);
    let check = json!({"Name": "disk", "Status": "warning", "TTL": "1h"});
    agent.put("/v1/agent/check/register", check).ok();
    assert_eq!(counts(watch.wait()), json!([["a", "b", "c"], 0, 2, 1]));
}
