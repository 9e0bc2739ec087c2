//! Config entries.

use tribune_testkit::json;

use super::set_entry;
use crate::fixtures::column;
use crate::{dev, on_disk};

#[test]
fn bootstrap_entries_are_made_only_if_they_are_missing() {
    let entries = r#"config_entries { bootstrap = [
        { kind = "proxy-defaults", name = "global", config { protocol = "http" } },
        { kind = "service-defaults", name = "web", protocol = "http" },
    ] }"#;
    let mut agent = on_disk().hcl(entries).start();
    set_entry(&agent, json!({"Kind": "service-defaults", "Name": "web", "Protocol": "grpc"}));
    agent.delete("/v1/config/proxy-defaults/global").ok();
    agent.restart();
    assert_eq!(column(agent.get("/v1/config/service-defaults"), "/Protocol"), ["grpc"]);
    assert_eq!(column(agent.get("/v1/config/proxy-defaults"), "/Config/protocol"), ["http"]);
}

#[test]
fn an_entry_reads_the_same_however_it_was_written() {
    let agent = dev().start();
    let files = [
        "Kind = \"service-defaults\"\nName = \"web\"\nUpstreamConfig = {\n  Overrides = [{ Name = \"db\", ConnectTimeoutMs = 7 }]\n}\n",
        "\u{feff}kind = \"service-defaults\"\r\nname = \"web\"\r\nupstream_config {\r\n overrides {\r\n  name = \"db\"\r\n  connect_timeout_ms = \"7\"\r\n }\r\n}\r\n",
        r#"{"KIND": "service-defaults", "name": "web", "upstreamConfig": {"overrides": [{"Name": "db", "ConnectTimeoutMs": 7}]}}"#,
    ];
    let read = files.map(|text| {
        agent.write("entry", text);
        agent
            .cli(&["config", "write", "entry"])
            .prints("Config entry written: service-defaults/web\n");
        agent.cli(&["config", "read", "-kind=service-defaults", "-name=web"]).ok().json()
    });
    assert_eq!(read[0]["UpstreamConfig"]["Overrides"][0]["ConnectTimeoutMs"], 7);
    assert_eq!([&read[1], &read[2]], [&read[0]; 2]);

    agent.cli(&["config", "write", "-cas", "entry"]).fails_with("has changed since");
    agent.cli(&["config", "list", "-kind=service-defaults"]).prints("web\n");
    agent.cli(&["config", "delete", "-filename=entry"]).ok();
    agent.cli(&["config", "read", "-kind=service-defaults", "-name=web"]).fails_with("not found");
}

#[test]
fn a_mistake_in_an_entry_is_named() {
    let agent = dev().start();
    let rsa_only =
        json!({"TLSMaxVersion": "TLSv1_2", "CipherSuites": ["TLS_RSA_WITH_AES_128_GCM_SHA256"]});
    let denying = |name: &str| json!({"Kind": "service-intentions", "Name": "db", "Sources": [{"Name": name, "Action": "deny"}]});
    let permissions = json!([{"Name": "web", "Permissions": [{"Action": "allow"}]}]);
    let tls =
        json!({"Incoming": {"TLSMinVersion": "TLSv1_3"}, "Outgoing": {"TLSMaxVersion": "TLSv1_2"}});
    for (entry, phrase) in [
        (json!({"Kind": "service-default", "Name": "web"}), "invalid config entry kind"),
        (json!({"Kind": "service-defaults", "Name": "web", "Protocl": "http"}), "did you mean"),
        (json!({"Kind": "proxy-defaults", "Name": "web"}), "name it \"global\""),
        (
            json!({"Kind": "service-defaults", "Name": "web", "MutualTLSMode": "permissive"}),
            "does not have",
        ),
        (
            json!({"Kind": "service-intentions", "Name": "db", "Sources": permissions}),
            "must match something",
        ),
        (json!({"Kind": "mesh", "TLS": tls}), "no version in common"),
        (json!({"Kind": "mesh", "TLS": {"Incoming": rsa_only}}), "add an ECDSA suite"),
        (json!({"Kind": "service-defaults", "Name": "web", "MaxRequestHeadersKB": 8193}), "8192"),
        (json!({"Kind": "proxy-defaults", "Config": {"max_request_headers_kb": 8193}}), "8192"),
        (json!({"Kind": "proxy-defaults", "Config": {"envoy_bootstrap_json_tpl": "{}"}}), "remove"),
        (denying("default/web"), "leave out the namespace"),
        (denying(&"w".repeat(257)), "256 bytes"),
    ] {
        assert!(agent.put("/v1/config", entry).mentions(phrase).status >= 400);
    }
}

#[test]
fn a_repeated_list_loses_no_intention() {
    let agent = dev().start();
    let sources = |name| format!(r#"Sources = [{{ Name = "{name}" Action = "deny" }}]"#);
    let (first, second) = (sources("a"), sources("b"));
    agent.write(
        "db.hcl",
        format!("Kind = \"service-intentions\"\nName = \"db\"\n{first}\n{second}"),
    );
    agent.cli(&["config", "write", "db.hcl"]).ok();
    assert_eq!(
        crate::fixtures::column(agent.get("/v1/connect/intentions"), "/SourceName"),
        ["a", "b"]
    );
}

#[test]
fn a_kind_that_cannot_be_written_has_an_index_to_block_on() {
    let listed = dev().start().get("/v1/config/exported-services").ok();
    assert!(listed.index() > 0 && listed.json() == json!([]));
}
