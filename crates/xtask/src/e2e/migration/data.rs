//! Something of every kind that Consul 1.7.3 stores.

use tribune_testkit::{Http, Value, eventually, json};

use super::text;

/// As `migrate diff` calls them.
pub const KINDS: [&str; 15] = [
    "auth-method",
    "binding-rule",
    "ca-root",
    "check",
    "config-entry",
    "intention",
    "key",
    "node",
    "policy",
    "query",
    "role",
    "service",
    "session",
    "setting",
    "token",
];
pub const BINARY: &[u8] = b"\x00\xff\xfe not text \x80";

pub struct Made {
    pub app_token: String,
    pub session: String,
}

pub fn fill(root: &Http) -> Made {
    catalog(root);
    mesh(root);
    let session = json!({"Name": "leader", "Node": "external", "Checks": ["db-up"], "NodeChecks": ["disk"], "TTL": "1h", "Behavior": "delete", "LockDelay": "3s"});
    let session = text(&root.put("/v1/session/create", session).ok().json()["ID"]).to_owned();
    root.put("/v1/session/create", json!({"Name": "on the server"})).ok();
    root.put(&format!("/v1/kv/app/leader?acquire={session}&flags=18446744073709551615"), "me").ok();
    root.put("/v1/kv/app/binary", BINARY).ok();
    root.put("/v1/kv/app/colour", "blue").ok();
    root.put("/v1/kv/app/empty/", "").ok();
    root.put("/v1/kv/other", "é".repeat(200_000).as_str()).ok();
    root.put("/v1/kv/deleted", "").ok();
    root.delete("/v1/kv/deleted").ok();

    let app_token = access_control(root);
    let service = json!({"Service": "db", "Tags": ["!old"], "OnlyPassing": true, "Near": "_agent"});
    root.post("/v1/query", json!({"Name": "nearest-db", "Service": service, "DNS": {"TTL": "9s"}}))
        .ok();
    let template = json!({"Type": "name_prefix_match", "Regexp": "^any-(.*)$"});
    let query = json!({"Name": "any-", "Template": template, "Service": {"Service": "${match(1)}"}, "Session": session, "Token": app_token});
    root.post("/v1/query", query).ok();
    Made { app_token, session }
}

fn register(root: &Http, node: &str, mut registration: Value) {
    registration["Node"] = node.into();
    registration["Address"] = "10.0.0.1".into();
    root.put("/v1/catalog/register", registration).ok();
}

fn catalog(root: &Http) {
    let definition = json!({"HTTP": "http://10.0.0.2/up", "Interval": "10s", "TTL": "5s", "Header": {"X-Probe": ["1"]}});
    register(
        root,
        "external",
        json!({
            "ID": "0a0a0a0a-0000-4000-8000-00000000000b",
            "NodeMeta": {"rack": "4", "Namespace": "mine", "empty": ""},
            "TaggedAddresses": {"wan": "203.0.113.1"},
            "Service": {
                "ID": "db-1", "Service": "db", "Tags": ["primary"], "Address": "10.0.0.2", "Port": 5432,
                "Meta": {"CreatedAt": "yesterday"}, "Weights": {"Passing": 3, "Warning": 0},
                "TaggedAddresses": {"wan": {"Address": "203.0.113.2", "Port": 1}}, "EnableTagOverride": true,
            },
            "Checks": [
                {"CheckID": "db-up", "Name": "Up", "ServiceID": "db-1", "Status": "passing", "Definition": definition},
                {"CheckID": "disk", "Name": "Disk", "Status": "passing", "Notes": "of the node", "Output": "fine"},
            ],
        }),
    );
    let upstream = json!({"DestinationName": "db", "LocalBindPort": 9000, "Config": {"connect_timeout_ms": 500}});
    let proxy =
        json!({"DestinationServiceName": "web", "LocalServicePort": 80, "Upstreams": [upstream]});
    for service in [
        json!({"Service": "web", "Port": 80}),
        json!({"Service": "web-proxy", "Kind": "connect-proxy", "Port": 21000, "Proxy": proxy}),
        json!({"Service": "native", "Port": 443, "Connect": {"Native": true}}),
    ] {
        register(root, "worker", json!({"Service": service}));
    }
}

fn mesh(root: &Http) {
    let subset = |version| json!({"Filter": format!("Service.Meta.version == {version}")});
    for entry in [
        json!({"Kind": "proxy-defaults", "Name": "global", "Config": {"protocol": "http", "local_request_timeout_ms": 0}}),
        json!({"Kind": "service-defaults", "Name": "db", "Protocol": "tcp"}),
        json!({"Kind": "service-resolver", "Name": "web", "ConnectTimeout": "3s", "DefaultSubset": "v1",
            "Subsets": {"v1": subset(1), "v2": subset(2)}, "Failover": {"*": {"Service": "native"}}}),
        json!({"Kind": "service-splitter", "Name": "web",
            "Splits": [{"Weight": 33.33, "ServiceSubset": "v1"}, {"Weight": 66.67, "ServiceSubset": "v2"}]}),
        json!({"Kind": "service-router", "Name": "web", "Routes": [{
            "Match": {"HTTP": {"PathPrefix": "/admin", "Header": [{"Name": "x-debug", "Present": true}]}},
            "Destination": {"Service": "native", "RequestTimeout": "2s", "NumRetries": 2, "RetryOnStatusCodes": [503]},
        }]}),
    ] {
        root.put("/v1/config", entry).ok();
    }
    for (source, action) in [("web", "allow"), ("*", "deny")] {
        let intention = json!({"SourceName": source, "DestinationName": "db", "Action": action, "Description": "why", "Meta": {"by": "ops"}});
        root.post("/v1/connect/intentions", intention).ok();
    }
    // A second root, cross-signed by the first.
    let key = root.get("/v1/agent/connect/ca/leaf/spare").ok().json()["PrivateKeyPEM"].take();
    let config = json!({"LeafCertTTL": "48h", "IntermediateCertTTL": "8760h", "PrivateKey": key});
    root.put("/v1/connect/ca/configuration", json!({"Provider": "consul", "Config": config})).ok();
    eventually(|| root.get("/v1/agent/connect/ca/roots").json()["Roots"][1].is_object());
}

/// Returns the secret of a token that has all of its rights through a role.
fn access_control(root: &Http) -> String {
    let rules = "key_prefix \"app/\" {\r\n  policy = \"write\"\r\n}\r\nsession_prefix \"\" { policy = \"write\" }";
    root.put("/v1/acl/policy", json!({"Name": "app", "Rules": rules, "Datacenters": ["dc1"]})).ok();
    let identities = json!([{"ServiceName": "web", "Datacenters": ["dc1"]}]);
    root.put(
        "/v1/acl/role",
        json!({"Name": "apps", "Policies": [{"Name": "app"}], "ServiceIdentities": identities}),
    )
    .ok();
    root.put(
        "/v1/acl/token",
        json!({"Policies": [{"Name": "app"}], "Local": true, "ExpirationTTL": "20h"}),
    )
    .ok();

    let authority = root.get("/v1/connect/ca/roots").json()["Roots"][0]["RootCert"].take();
    // Nothing logs in, so nothing is sent there.
    let config = json!({"Host": "https://127.0.0.1:1", "CACert": authority, "ServiceAccountJWT": "eyJhbGciOiJSUzI1NiJ9.e30.c2lnbmF0dXJl"});
    root.put(
        "/v1/acl/auth-method",
        json!({"Name": "cluster", "Type": "kubernetes", "Config": config}),
    )
    .ok();
    let rule = json!({"AuthMethod": "cluster", "Selector": "serviceaccount.namespace==shop", "BindType": "service", "BindName": "${serviceaccount.name}"});
    root.put("/v1/acl/binding-rule", rule).ok();

    let token =
        root.put("/v1/acl/token", json!({"Description": "app", "Roles": [{"Name": "apps"}]}));
    text(&token.ok().json()["SecretID"]).into()
}

pub fn add_what_tribune_lacks(root: &Http) {
    register(
        root,
        "edge",
        json!({"Service": {"Service": "gateway", "Kind": "mesh-gateway", "Port": 8443}}),
    );
    let service = json!({"Service": "db", "Failover": {"Datacenters": ["dc2"]}});
    root.post("/v1/query", json!({"Name": "far", "Service": service})).ok();
    root.put(
        "/v1/acl/create",
        json!({"Type": "client", "Rules": "key \"\" { policy = \"read\" }"}),
    )
    .ok();
    // Consul gives a legacy token its accessor a moment later.
    eventually(|| {
        root.get("/v1/acl/tokens")
            .json()
            .as_array()
            .into_iter()
            .flatten()
            .all(|it| it["AccessorID"] != "")
    });
}
