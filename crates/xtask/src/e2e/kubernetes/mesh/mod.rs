//! Pods in the mesh. The cases share three servers with TLS and ACLs, and a client and a server
//! with each kind of sidecar.

mod admission;
mod gateway_api;
mod gateways;
mod lifecycle;
mod pods;
mod report;
mod resources;
mod shop;
mod traffic;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use self::shop::Shop;
use crate::e2e::Tally;
use crate::kube::Kube;

type Case = (&'static str, fn(&Shop));

pub const CASES: [Case; 18] = [
    ("mesh-intentions", traffic::intentions_decide_who_gets_in),
    ("mesh-outside", traffic::what_is_outside_the_mesh),
    ("mesh-direct", traffic::pods_can_be_dialed_directly),
    ("mesh-machine", traffic::a_pod_calls_a_machine),
    ("mesh-resources", resources::play),
    ("mesh-admission", admission::play),
    ("mesh-report", report::play),
    ("mesh-gateway-api", gateway_api::play),
    ("mesh-gateways", gateways::play),
    ("mesh-job", lifecycle::a_job_completes),
    ("mesh-rollout", lifecycle::a_rolling_update_fails_no_request),
    ("mesh-departure", lifecycle::callers_hold_a_withdrawn_pod),
    ("mesh-probes", pods::probes_and_metrics_reach_the_application),
    ("mesh-ports", pods::one_pod_serves_two_services),
    ("mesh-orphans", lifecycle::what_was_orphaned_is_swept),
    ("mesh-failover", lifecycle::sidecars_outlast_their_servers_and_tokens),
    ("mesh-bundle", gateway_api::the_injector_starts_without_a_kind_that_it_may_not_define),
    ("mesh-cni", pods::the_cni_plugin_redirects_an_unprivileged_pod),
];

pub fn run(kube: &Kube, gateway_api: &Path, is_wanted: impl Fn(&str) -> bool, tally: &mut Tally) {
    let wanted = Vec::from_iter(CASES.iter().filter(|(name, _)| is_wanted(name)));
    if wanted.is_empty() {
        return;
    }
    let Ok(shop) = catch_unwind(AssertUnwindSafe(|| Shop::open(kube, gateway_api))) else {
        return tally.record("mesh", false);
    };
    for (name, play) in wanted {
        let failures = tally.failed;
        tally.test(name, || play(&shop));
        if tally.failed > failures {
            shop.show();
        }
    }
}
