use serde_json::{Value, json};
use tribune_login::Method;

use crate::mock::Mock;
use crate::signer::Signer;
use crate::{assert_denied, assert_unavailable, method};

const REVIEWS: &str = "/apis/authentication.k8s.io/v1/tokenreviews";
const ACCOUNT: &str = "/api/v1/namespaces/shop/serviceaccounts/web";

struct Cluster {
    server: Mock,
    method: Method,
    reviewer: String,
    pod: String,
}

async fn cluster() -> Cluster {
    let (server, signer) = (Mock::start().await, Signer::new("ES256", "a"));
    let [reviewer, pod] = ["reviewer", "web"].map(|name| signer.token(&json!({"sub": name})));
    server.reply(REVIEWS, 201, accepted("system:serviceaccount:shop:web"));
    server.reply(ACCOUNT, 200, json!({"metadata": {"name": "web"}}));
    let config = json!({
        "Host": server.url.trim_start_matches("https://"),
        "CACert": server.ca,
        "ServiceAccountJWT": format!("{reviewer}\n"),
    });
    Cluster { method: method("kubernetes", config).unwrap(), server, reviewer, pod }
}

fn accepted(username: &str) -> Value {
    json!({"status": {"authenticated": true, "user": {"username": username, "uid": "u1"}}})
}

#[tokio::test]
async fn a_pod_logs_in_as_its_service_account() {
    let Cluster { server, method, reviewer, pod } = cluster().await;
    let name = "${serviceaccount.namespace}-${serviceaccount.name}-${serviceaccount.uid}";
    let identity = method.verify(&pod).await.unwrap();
    assert_eq!(identity.interpolate(name).unwrap(), "shop-web-u1");
    assert_eq!(identity.matches("serviceaccount.name!=default"), Ok(true));
    assert_eq!(identity.matches("serviceaccount.namespace==bank"), Ok(false));
    assert_eq!(method.check_bind_name(name).unwrap(), "sample-sample-sample");
    assert!(method.check_selector("serviceaccount.nme==a").unwrap_err().contains("did you mean"));

    let [review, lookup] = &server.requests()[..] else { panic!("expected two requests") };
    assert_eq!([review.method(), lookup.method()], ["POST", "GET"]);
    assert_eq!(serde_json::from_slice::<Value>(review.body()).unwrap()["spec"]["token"], pod);
    for request in [review, lookup] {
        assert_eq!(request.headers()["authorization"], format!("Bearer {reviewer}"));
    }

    let annotations = json!({"consul.hashicorp.com/service-name": "front"});
    server.reply(ACCOUNT, 200, json!({"metadata": {"annotations": annotations}}));
    assert_eq!(method.verify(&pod).await.unwrap().interpolate(name).unwrap(), "shop-front-u1");
}

#[tokio::test]
async fn what_kubernetes_refuses_is_denied() {
    let Cluster { server, method, pod, .. } = cluster().await;
    assert_denied(&method, "a-password-by-mistake", "not a JWT").await;
    assert!(server.requests().is_empty());
    for (review, reason) in [
        (json!({"status": {"user": {}}}), "not valid in this cluster"),
        (json!({"status": {"error": format!("{pod} has expired")}}), "has expired"),
        (accepted("system:node:a"), "not a service account"),
        (accepted("system:serviceaccount:shop:web:x"), "not a service account"),
        (accepted("system:serviceaccount:shop:gone"), "shop/gone no longer exists"),
        (accepted("system:serviceaccount:shop:web?a"), "no longer exists"),
    ] {
        server.reply(REVIEWS, 201, review);
        assert_denied(&method, &pod, reason).await;
    }
}

#[tokio::test]
async fn faults_of_the_reviewer_are_not_blamed_on_the_pod() {
    for (path, status, reason) in [
        (REVIEWS, 401, "does not accept the auth method's ServiceAccountJWT"),
        (REVIEWS, 403, "may not create tokenreviews"),
        (REVIEWS, 307, "307 Temporary Redirect"),
        (REVIEWS, 200, "not the JSON expected"),
        (ACCOUNT, 403, "may not get serviceaccounts"),
        (ACCOUNT, 500, "500 Internal Server Error"),
    ] {
        let Cluster { server, method, pod, .. } = cluster().await;
        server.reply(path, status, "/elsewhere");
        assert_unavailable(&method, &pod, reason).await;
    }
}
