//! Intentions that ask a request for a JSON web token, through Envoy.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use tribune_testkit::{Stub, Value, eventually, eventually_eq, json};

use super::Kind::{BuiltIn, Envoy};
use super::Mesh;
use super::application::reached;
use super::web::{echo, who};
use crate::mesh::set_entry;

fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

fn key_set(secret: &str) -> String {
    json!({"keys": [{"kty": "oct", "alg": "HS256", "k": base64(secret)}]}).to_string()
}

fn token(secret: &str, claims: Value) -> String {
    let signed = format!("{}.{}", base64(r#"{"alg":"HS256"}"#), base64(claims.to_string()));
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    format!("{signed}.{}", base64(hmac::sign(&key, signed.as_bytes())))
}

/// Its issuer and its secret are its name.
fn provider(name: &str) -> Value {
    let keys = json!({"Local": {"JWKS": BASE64_STANDARD.encode(key_set(name))}});
    json!({"Kind": "jwt-provider", "Name": name, "Issuer": name, "JSONWebKeySet": keys, "Forwarding": {"HeaderName": "x-claims"}})
}

fn intentions(jwt: Value, source: Value) -> Value {
    json!({"Kind": "service-intentions", "Name": "db", "JWT": {"Providers": jwt}, "Sources": [source]})
}

fn allowing_web(jwt: Value) -> Value {
    intentions(jwt, json!({"Name": "web", "Action": "allow"}))
}

#[test]
#[ignore = "needs Envoy"]
fn a_request_needs_a_valid_token_from_one_of_the_providers() {
    let (mesh, issuer) = (Mesh::speaking("http"), Stub::answering(&[200]));
    issuer.serve("/", key_set("guests"));
    let mut guests = provider("guests");
    guests["JSONWebKeySet"] = json!({"Remote": {"URI": issuer.url()}});
    guests["Audiences"] = json!(["db"]);
    guests["Locations"] = json!([{"QueryParam": {"Name": "jwt"}}]);
    let providers = json!([{"Name": "staff"}, {"Name": "Guests"}]);
    for entry in [provider("staff"), guests, allowing_web(providers)] {
        set_entry(&mesh.agent, entry);
    }
    let ((upstream, _web), _db) = (mesh.client(Envoy), mesh.site("db"));
    let bearing =
        |secret, claims| format!("GET /, authorization: Bearer {}", token(secret, claims));
    let guest = |audience| {
        format!("GET /?jwt={}", token("guests", json!({"iss": "guests", "aud": audience})))
    };
    let staff = bearing("staff", json!({"iss": "staff"}));
    let cases = [
        (staff.clone(), "db"),
        (guest("db"), "db"),
        (guest("other"), "403"),
        ("GET /".into(), "403"),
        (bearing("forged", json!({"iss": "staff"})), "403"),
        (bearing("staff", json!({"iss": "other"})), "403"),
        (bearing("staff", json!({"iss": "staff", "exp": 1})), "403"),
    ];
    let answers = || cases.each_ref().map(|(request, _)| who(&upstream, request));
    eventually_eq(answers, cases.each_ref().map(|(_, expected)| *expected));

    for (request, claims) in
        [(staff.clone(), r#"{"iss":"staff"}"#), (guest("db"), r#"{"aud":"db","iss":"guests"}"#)]
    {
        let head = echo(&upstream, &format!("{request}, x-claims: forged"));
        assert!(head.contains(&format!("x-claims: {}\r", base64(claims))), "{head}");
        assert!(!head.contains("forged") && !head.contains("authorization"), "{head}");
    }

    let mut rotated = provider("staff");
    rotated["JSONWebKeySet"] = provider("new")["JSONWebKeySet"].take();
    set_entry(&mesh.agent, rotated);
    let renewed = bearing("new", json!({"iss": "staff"}));
    eventually_eq(|| [&staff, &renewed].map(|it| who(&upstream, it)), ["403", "db"]);
}

#[test]
#[ignore = "needs Envoy"]
fn a_permission_asks_for_claims_whatever_the_default_policy_is() {
    let mesh = Mesh::speaking("http");
    let claims = json!([{"Path": ["perms", "role"], "Value": "admin"}]);
    let jwt = json!({"Providers": [{"Name": "staff", "VerifyClaims": claims}]});
    let permission = json!({"Action": "allow", "HTTP": {"PathPrefix": "/admin"}, "JWT": jwt});
    set_entry(&mesh.agent, provider("staff"));
    set_entry(
        &mesh.agent,
        intentions(json!([]), json!({"Name": "web", "Permissions": [permission]})),
    );
    let ((upstream, _web), _db) = (mesh.client(Envoy), mesh.site("db"));
    let having = |role| {
        let claims = json!({"iss": "staff", "perms": {"role": role}});
        format!("GET /admin, authorization: Bearer {}", token("staff", claims))
    };
    let requests = [
        having("admin"),
        having("guest"),
        "GET /admin".into(),
        "GET /;a/admin".into(),
        "GET /".into(),
    ];
    eventually_eq(
        || requests.each_ref().map(|it| who(&upstream, it)),
        ["db", "403", "403", "403", "db"],
    );
}

#[test]
#[ignore = "needs Envoy"]
fn leaving_a_token_or_a_header_out_escapes_no_permission() {
    let mesh = Mesh::speaking("http");
    let claims = json!([{"Path": ["role"], "Value": "guest"}]);
    let guests = json!({"Providers": [{"Name": "staff", "VerifyClaims": claims}]});
    let not_public = json!([{"Name": "x-zone", "Exact": "public", "Invert": true}]);
    let permissions = json!([
        {"Action": "deny", "HTTP": {"PathPrefix": "/admin"}, "JWT": guests},
        {"Action": "allow", "HTTP": {"PathPrefix": "/zone", "Header": not_public}, "JWT": guests},
    ]);
    set_entry(&mesh.agent, provider("staff"));
    set_entry(
        &mesh.agent,
        intentions(json!([]), json!({"Name": "web", "Permissions": permissions})),
    );
    let ((upstream, _web), _db) = (mesh.client(Envoy), mesh.site("db"));
    let having = |role| {
        let claims = json!({"iss": "staff", "role": role});
        format!("GET /admin, authorization: Bearer {}", token("staff", claims))
    };
    let cases = [
        (having("admin"), "db"),
        (having("guest"), "403"),
        ("GET /admin".into(), "403"),
        ("GET /zone, x-zone: public".into(), "db"),
        ("GET /zone, x-zone: private".into(), "403"),
        ("GET /zone".into(), "403"),
    ];
    let answers = || cases.each_ref().map(|(request, _)| who(&upstream, request));
    eventually_eq(answers, cases.each_ref().map(|(_, expected)| *expected));
}

#[test]
fn what_cannot_see_a_token_denies() {
    let mesh = Mesh::speaking("http");
    let ((upstream, _web), (_db, server)) =
        (mesh.client(BuiltIn), mesh.start(BuiltIn, "db1", json!({})));
    eventually_eq(|| reached(&upstream), "db1");
    set_entry(&mesh.agent, provider("staff"));
    set_entry(&mesh.agent, allowing_web(json!([{"Name": "staff"}])));
    eventually(|| reached(&upstream) == "nobody" && server.log().contains("or asks for a JWT"));
    let verdict = mesh.agent.get("/v1/connect/intentions/check?source=web&destination=db").json();
    assert_eq!(verdict["Allowed"], false);
}

#[test]
fn no_write_leaves_a_token_unchecked() {
    let mesh = Mesh::speaking("http");
    let (agent, entry) = (&mesh.agent, allowing_web(json!([{"Name": "staff"}])));
    let refuses = |entry: &Value, phrase: &str| {
        let refusal = agent.put("/v1/config", entry.clone()).text();
        assert!(refusal.contains(phrase), "{refusal}");
    };
    refuses(&entry, "write the jwt-provider \"staff\" first");
    set_entry(agent, provider("staff"));
    set_entry(agent, entry.clone());
    refuses(
        &json!({"Kind": "service-defaults", "Name": "db", "Protocol": "tcp"}),
        "must have the Protocol http",
    );
    assert!(
        agent.delete("/v1/config/jwt-provider/staff").text().contains("service-intentions \"db\"")
    );

    let exact = "/v1/connect/intentions/exact?source=api&destination=db";
    agent.put(exact, json!({"Action": "allow"})).ok();
    let read = agent.get(exact).json();
    assert_eq!(read["JWT"], entry["JWT"]);
    agent.put(exact, read).ok();
    let other = json!({"Action": "allow", "JWT": {"Providers": [{"Name": "other"}]}});
    assert!(agent.put(exact, other).text().contains("set it in the service-intentions entry"));

    for (keys, phrase) in [
        (json!({}), "exactly one of Local and Remote"),
        (json!({"Local": {"JWKS": key_set("a")}}), "in base64"),
        (json!({"Local": {"JWKS": "e30="}}), "has no key"),
        (json!({"Remote": {"URI": "issuer.test/keys"}}), "no http or https URL"),
    ] {
        refuses(&json!({"Kind": "jwt-provider", "Name": "a", "JSONWebKeySet": keys}), phrase);
    }
}
