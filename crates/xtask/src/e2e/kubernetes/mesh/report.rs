//! From a user's report: an operator owns a Deployment and two Services that select it.

use tribune_testkit::{Value, eventually, eventually_eq, json};

use super::shop::{App, Shop};

const REGISTERED: [&str; 2] = ["echo-1", "echo-1-sidecar-proxy"];

/// As reported: nothing says which Service is the pod's.
pub fn echo() -> (App, [Value; 2]) {
    let app = App::new("echo-1", "envoy").with("connect-service-port", "8080");
    let services = [app.service("echo-1", 8080), app.service("echo-2", 8081)];
    (app, services)
}

pub fn play(shop: &Shop) {
    let (app, mut services) = echo();
    shop.apply(&[app.account(), services[1].clone(), services[0].clone(), app.deployment()]);
    shop.intend("echo-1", "allow");
    let fixes = [
        "(echo-1, echo-2)",
        "consul.hashicorp.com/kubernetes-service",
        "consul.hashicorp.com/service-ignore",
    ];
    eventually(|| {
        let described = shop.kubectl("describe pods --selector=name=echo-1");
        described
            .lines()
            .any(|line| line.contains("Warning") && fixes.iter().all(|it| line.contains(it)))
    });
    assert_eq!(shop.traces_of("echo-1").0, [""; 0]);

    let doctor = shop.release.doctor();
    shop.release.apply(&doctor.finds("several-services", "Service shop/echo-2 selects it"));
    shop.kubectl("rollout status deployment/echo-1 --timeout=2m");
    doctor.finds_nothing();
    services[1]["metadata"]["labels"] = json!({"consul.hashicorp.com/service-ignore": "true"});
    shop.apply(&services);
    only_the_first_is_registered(shop, &services);

    let app = app.with("kubernetes-service", "echo-1");
    services[1]["metadata"]["labels"] = json!({});
    shop.kubectl("delete deployment/echo-1 --cascade=foreground");
    shop.apply(&[services[1].clone(), app.deployment()]);
    shop.kubectl("rollout status deployment/echo-1 --timeout=2m");
    only_the_first_is_registered(shop, &services);
}

fn only_the_first_is_registered(shop: &Shop, services: &[Value; 2]) {
    for order in [[0, 1], [1, 0]] {
        let mut has_first = true;
        for (at, is_made) in
            order.map(|at| (at, false)).into_iter().chain(order.map(|at| (at, true)))
        {
            match is_made {
                true => shop.apply(&services[at..=at]),
                false => drop(shop.kubectl(&format!("delete service echo-{}", at + 1))),
            }
            has_first = if at == 0 { is_made } else { has_first };
            eventually_eq(
                || shop.traces_of("echo-1").0,
                &REGISTERED[..if has_first { 2 } else { 0 }],
            );
        }
    }
    shop.both_get("echo-1", "echo-1");
    // A name that was ever registered has a virtual IP for a good while after.
    assert!(shop.release.dns().query("echo-2.virtual.consul", "A").answers().is_empty());
    assert_eq!(shop.release.dns().query("echo-1.virtual.consul", "A").answers().len(), 1);
}
