//! The webhook.

use tribune_testkit::{eventually, json};

use super::shop::{App, Shop};

const SECRET: &str = "consul-connect-inject-webhook-cert";

pub fn play(shop: &Shop) {
    let submit = |app: App| {
        shop.try_apply(&[json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial", "annotations": app.pod["metadata"]["annotations"]}, "spec": app.pod["spec"]})], "--dry-run=server --output=yaml")
    };
    let app = || App::new("stranger", "envoy");
    submit(app().with("connect-service-upstreams", "db"))
        .fails_with("connect-service-upstreams: in \"db\", write it as NAME:PORT");
    submit(app().with("connect-inject", "yes"))
        .fails_with("connect-inject: invalid boolean value \"yes\"");
    submit(app().with("connect-service-upstream", "db:1"))
        .ok()
        .mentions("did you mean connect-service-upstreams?");

    let issued = || shop.release.secret(SECRET, "tls.crt");
    let before = issued();
    shop.release.kubectl(&format!("annotate secret {SECRET} tribune/renew-after-"));
    let injector = shop
        .release
        .kubectl("get service consul-connect-injector --output=jsonpath={.spec.clusterIP}");
    // Pods are admitted throughout, until the new certificate is the one that is presented.
    eventually(|| {
        submit(app()).ok().mentions("consul-dataplane");
        let line = format!("openssl s_client -connect {injector}:443");
        let shown =
            tribune_testkit::Process::spawn_with_stdin(&mut shop.release.kube.on_node(&line), "")
                .wait()
                .stdout;
        issued().is_some_and(|now| Some(&now) != before.as_ref() && shown.contains(now.trim()))
    });
    submit(app()).ok().mentions("consul-dataplane");
}
