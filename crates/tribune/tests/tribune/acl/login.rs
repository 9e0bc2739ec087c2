//! Auth methods, binding rules, `login` and `logout`.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, LazyLock};

use aws_lc_rs::encoding::{AsDer, PublicKeyX509Der};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tribune_model::Timestamp;
use tribune_testkit::{Agent, Http, Output, Response, Stub, Value, eventually, json};

use super::cli::{acl, run_as};
use super::{ROOT, guarded};
use crate::dev;
use crate::fixtures::text;

const REVIEWS: &str = "/apis/authentication.k8s.io/v1/tokenreviews";

static KEY: LazyLock<RsaKeyPair> = LazyLock::new(new_key);

fn new_key() -> RsaKeyPair {
    RsaKeyPair::generate(KeySize::Rsa2048).expect("a key")
}

fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

/// Current claims for the audience `consul.io`, with these added or replaced.
fn claims(more: Value) -> String {
    let now = Timestamp::now().as_second();
    let mut claims = json!({"aud": "consul.io", "iat": now, "nbf": now, "exp": now + 3600});
    claims.as_object_mut().expect("an object").extend(more.as_object().expect("an object").clone());
    base64(claims.to_string())
}

fn jwt(key: &RsaKeyPair, more: Value) -> String {
    let signed = format!("{}.{}", base64(r#"{"alg":"RS256","kid":"k1"}"#), claims(more));
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
        .expect("a signature");
    format!("{signed}.{}", base64(signature))
}

/// An agent with the method `ci`, which has a static key and no binding rule.
fn with_static_key(flags: &str) -> (Agent, Http) {
    let (agent, root) = guarded(dev());
    let der: PublicKeyX509Der = KEY.public_key().as_der().expect("a public key");
    let key = BASE64_STANDARD.encode(der.as_ref());
    let config = json!({
        "JWTValidationPubKeys": [format!("-----BEGIN PUBLIC KEY-----\n{key}\n-----END PUBLIC KEY-----\n")],
        "BoundAudiences": ["consul.io"],
        "ClaimMappings": {"sub": "name", "kind": "kind"},
    });
    agent.write("config.json", config.to_string());
    acl(&agent, &format!("auth-method create -name ci -type jwt -config @config.json {flags}"))
        .ok();
    (agent, root)
}

fn post_login(agent: &Agent, method: &str, bearer: &str) -> Response {
    agent.post("/v1/acl/login", json!({"AuthMethod": method, "BearerToken": bearer}))
}

fn log_in(agent: &Agent, method: &str, bearer: &str) -> Output {
    agent.write("bearer", format!("{bearer}\n"));
    let flags = "-bearer-token-file bearer -token-sink-file sink -meta pod=shop/web";
    run_as(agent, "", &format!("login -method {method} {flags}"))
}

#[test]
fn nomad_sets_up_its_method_and_its_workloads_log_in() {
    let (agent, root) = guarded(dev());
    let nomad = Stub::answering(&[200]);
    let n = base64(KEY.public_key().modulus().big_endian_without_leading_zero());
    let jwk = json!({"kty": "RSA", "use": "sig", "alg": "RS256", "kid": "k1", "n": n, "e": "AQAB"});
    nomad.serve("/.well-known/jwks.json", json!({"keys": [jwk]}));

    assert_ne!(root.get("/v1/operator/license").status, 200);
    let rule = |selector, kind, name| json!({"ID": "", "AuthMethod": "nomad-workloads", "Selector": selector, "BindType": kind, "BindName": name});
    let mapped =
        ["nomad_namespace", "nomad_job_id", "nomad_task", "nomad_service", "consul_namespace"];
    let method = json!({
        "Name": "nomad-workloads", "Type": "jwt", "TokenLocality": "local",
        "Config": {
            "JWKSURL": format!("{}.well-known/jwks.json", nomad.url()),
            "JWTSupportedAlgs": ["RS256"],
            "BoundAudiences": ["consul.io"],
            "ClaimMappings": Value::from_iter(mapped.map(|claim| (claim, claim))),
        },
    });
    let rules = r#"key_prefix "" { policy = "read" }  service_prefix "" { policy = "read" }"#;
    for (list, kind, body) in [
        ("auth-methods", "auth-method", method),
        (
            "binding-rules",
            "binding-rule",
            rule(r#""nomad_service" in value"#, "service", "${value.nomad_service}"),
        ),
        (
            "binding-rules",
            "binding-rule",
            rule(r#""nomad_service" not in value"#, "role", "nomad-${value.nomad_namespace}-tasks"),
        ),
        ("policies", "policy", json!({"ID": "", "Name": "policy-nomad-tasks", "Rules": rules})),
        (
            "roles",
            "role",
            json!({"Name": "nomad-default-tasks", "Policies": [{"ID": "", "Name": "policy-nomad-tasks"}]}),
        ),
    ] {
        assert!(root.get(&format!("/v1/acl/{list}")).ok().json().is_array());
        root.put(&format!("/v1/acl/{kind}"), body).ok();
    }

    let workload = |claims| post_login(&agent, "nomad-workloads", &jwt(&KEY, claims));
    let holder = |login: Response| agent.with_token(&text(&login.ok().json()["SecretID"]));
    let service = holder(workload(json!({"nomad_namespace": "default", "nomad_service": "web"})));
    service.put("/v1/agent/service/register", json!({"Name": "web"})).ok();
    service.put("/v1/agent/service/register", json!({"Name": "db"})).has_status(403);
    let task = holder(workload(json!({"nomad_namespace": "default", "nomad_task": "server"})));
    task.get("/v1/kv/absent").has_status(404);
    task.put("/v1/kv/absent", "1").has_status(403);
    workload(json!({"nomad_namespace": "other"})).has_status(403).mentions("nomad-other-tasks");
    assert_eq!(nomad.received().len(), 1);

    acl(&agent, "auth-method delete -name nomad-workloads")
        .prints("Auth-method \"nomad-workloads\" deleted successfully\n");
    task.get("/v1/kv/absent").has_status(403).mentions("ACL not found");
    acl(&agent, "binding-rule list -format=json").prints("[]\n");
}

#[test]
fn a_bad_jwt_is_refused_with_the_reason() {
    let (agent, _) = with_static_key("-description builds");
    acl(&agent, "binding-rule create -method ci -bind-name web").ok();
    for (bearer, reason) in [
        (jwt(&KEY, json!({"iat": 1000, "nbf": 1000, "exp": 2000})), "the token expired"),
        (format!("{}.{}.", base64(r#"{"alg":"none"}"#), claims(json!({}))), "is unsigned"),
        (jwt(&new_key(), json!({})), "signature matches none of the method's keys"),
        (jwt(&KEY, json!({"aud": "vault.io"})), "wrong audience"),
    ] {
        log_in(&agent, "ci", &bearer).fails_with("403").mentions(reason);
        assert!(!agent.path("sink").exists() && !agent.log().contains(&bearer));
    }
    log_in(&agent, "cd", &jwt(&KEY, json!({}))).fails_with("there is no auth method \"cd\"");
    log_in(&agent, "ci", &jwt(&KEY, json!({}))).prints("");
}

#[test]
fn each_bind_type_gives_its_own_kind_of_right() {
    let (agent, _) = with_static_key("-description builds");
    acl(&agent, "policy create -name web").ok();
    acl(&agent, "role create -name web").ok();
    let cases = [
        ("service", "${value.name}", "/ServiceIdentities/0/ServiceName"),
        ("node", "${value.name}", "/NodeIdentities/0/NodeName"),
        ("role", "${value.name}", "/Roles/0/Name"),
        ("policy", "${value.name}", "/Policies/0/Name"),
        (
            "templated-policy",
            "builtin/service -bind-vars name=${value.name}",
            "/TemplatedPolicies/0/TemplateVariables/Name",
        ),
    ];
    for (kind, name, _) in cases {
        let flags = format!("-selector value.kind==\"{kind}\" -bind-type {kind} -bind-name {name}");
        acl(&agent, &format!("binding-rule create -method ci {flags}")).ok();
    }
    let login = |kind| post_login(&agent, "ci", &jwt(&KEY, json!({"sub": "web", "kind": kind})));
    for (kind, _, pointer) in cases {
        let token = login(kind).ok().json();
        let found = cases.iter().filter_map(|(.., at)| Some((*at, token.pointer(at)?.as_str()?)));
        assert_eq!(found.collect::<Vec<_>>(), [(pointer, "web")], "{token}");
    }
    login("other").has_status(403).mentions("no binding rule");
}

#[test]
fn methods_and_rules_keep_what_an_update_leaves_out() {
    let (agent, _) = with_static_key("-max-token-ttl 5m");
    acl(&agent, "auth-method update -name ci -description builds").ok().mentions(
        "Name:          ci\nType:          jwt\nDescription:   builds\nMaxTokenTTL:   5m0s\n\
         Config:\n{\n  \"BoundAudiences\": [\n",
    );
    acl(&agent, "auth-method list")
        .prints("ci:\n   Type:         jwt\n   Description:  builds\n\n");
    let create =
        "binding-rule create -method ci -bind-type role -bind-name a -selector value.name==a";
    let id = text(&acl(&agent, &format!("{create} -format=json")).ok().json()["ID"]);
    acl(&agent, &format!("binding-rule update -id {} -bind-name b", &id[..4])).prints(&format!(
        "ID:           {id}\nAuthMethod:   ci\nDescription:  \nBindType:     role\nBindName:     b\n\
         Selector:     value.name==a\n\n"
    ));
    acl(&agent, "binding-rule list -method other").prints("");
    acl(&agent, &format!("binding-rule delete -id {id}")).ok();
    acl(&agent, &format!("binding-rule read -id {id}")).fails_with("404");
}

#[test]
fn a_login_lasts_until_logout_or_its_methods_ttl() {
    let (agent, root) = with_static_key("-description builds");
    acl(&agent, "binding-rule create -method ci -bind-name web").ok();
    agent.write("sink", "an older secret, which anyone could read");
    log_in(&agent, "ci", &jwt(&KEY, json!({}))).ok();
    assert_eq!(agent.path("sink").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let secret = agent.read("sink");
    (run_as(&agent, &secret, "acl token read -self").ok())
        .mentions(r#"token created via login: {"pod":"shop/web"}"#);
    agent.cli(&["logout", "-token-file", "sink"]).prints("");
    run_as(&agent, &secret, "logout").fails_with("ACL not found");
    run_as(&agent, ROOT, "logout").fails_with("wasn't created via login");

    acl(&agent, "auth-method update -name ci -max-token-ttl 1s").ok();
    let token = post_login(&agent, "ci", &jwt(&KEY, json!({}))).ok().json();
    let second = |field| text(&token[field]).parse::<Timestamp>().unwrap().as_second();
    assert_eq!(second("ExpirationTime") - second("CreateTime"), 1);
    eventually(|| root.get("/v1/acl/tokens?authmethod=ci").ok().json() == json!([]));
    run_as(&agent, &text(&token["SecretID"]), "kv get a").fails_with("ACL not found");
}

#[test]
fn a_pod_logs_in_through_a_token_review() {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = own.signing_key.serialize_der().try_into().unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![own.cert.der().clone()], key).unwrap());
    let api = Stub::behind(&[200], move |stream| {
        StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream)
    });
    let user = json!({"username": "system:serviceaccount:shop:web", "uid": "u1"});
    api.serve(REVIEWS, json!({"status": {"authenticated": true, "user": user}}));
    api.serve("/api/v1/namespaces/shop/serviceaccounts/web", json!({"metadata": {"name": "web"}}));

    let (agent, _) = guarded(dev().file("ca.pem", own.cert.pem()));
    let [reviewer, pod] = ["reviewer", "web"].map(|name| jwt(&KEY, json!({"sub": name})));
    let flags = format!(
        "-kubernetes-host https://{} -kubernetes-ca-cert @ca.pem -kubernetes-service-account-jwt {reviewer}",
        api.addr()
    );
    acl(&agent, &format!("auth-method create -name k8s -type kubernetes {flags}")).ok();
    let flags = "-selector serviceaccount.name!=default -bind-name ${serviceaccount.name}";
    acl(&agent, &format!("binding-rule create -method k8s {flags}")).ok();

    log_in(&agent, "k8s", &pod).ok();
    run_as(&agent, &agent.read("sink"), "services register -name=web").ok();
    let review = &api.received()[0];
    assert!(review.contains(&format!("Bearer {reviewer}")) && review.contains(&pod), "{review}");
    api.serve(REVIEWS, json!({"status": {"authenticated": false, "error": "the pod is gone"}}));
    log_in(&agent, "k8s", &pod).fails_with("Kubernetes refused the token: the pod is gone");
}
