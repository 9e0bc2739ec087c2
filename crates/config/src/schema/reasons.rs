//! Why keys have no effect, and what refused keys need. Keys that share a reason share one finding.

use super::Fate::{self, Needs, NoEffect};
use super::Feature;

pub const NO_ACL_TTLS: Fate =
    NoEffect("changes to tokens, policies and roles reach every agent at once");
pub const NO_ACL_REPLICATION: Fate =
    NoEffect("there is no other datacenter to replicate ACLs from");
pub const NO_FEDERATION: Fate = NoEffect("this build has no federation or peering");
pub const FIXED_XDS: Fate =
    NoEffect("xDS streams are neither throttled nor moved, and their keepalive is fixed");
pub const NO_AUTO_TLS: Fate = NoEffect("this build has no `auto_config`");
pub const NO_UI_METRICS: Fate = NoEffect("the web UI shows no metrics or dashboards");
pub const ENTERPRISE: Fate = NoEffect("only Consul Enterprise has that feature");
pub const OWN_STORAGE: Fate =
    NoEffect("tribune has its own Raft log, which snapshots by `raft_snapshot_threshold`");
pub const OWN_PROTOCOL: Fate = NoEffect("tribune agents speak their own protocol");
pub const OWN_CACHE: Fate =
    NoEffect("cached replies are renewed when their data changes, and need no tuning");
pub const NO_PHONING_HOME: Fate = NoEffect("tribune never contacts HashiCorp");
pub const NO_SINK: Fate = NoEffect("metrics go only to Prometheus, statsd and DogStatsD");
pub const FIXED_TIMEOUTS: Fate = NoEffect("the HTTP server's timeouts are fixed");
pub const NO_RATE_LIMITS: Fate = NoEffect("this build does not limit request rates");
pub const INTERNAL: Fate = NoEffect("that is internal to Consul");
pub const CONSUL_IGNORES: Fate = NoEffect("Consul ignores that too");

pub const FEDERATION: Fate =
    Needs(&Feature { name: "federation", fix: "remove that to run a single datacenter" });
pub const AUTO_TLS: Fate = Needs(&Feature {
    name: "settings that servers hand out to agents",
    fix: "remove that, and give each agent `auto_encrypt`, the gossip key and its token",
});
pub const TENANCY: Fate = Needs(&Feature {
    name: "Consul Enterprise's partitions, namespaces or segments",
    fix: "remove that to use the default one",
});
pub const OS_SERVICE_CHECKS: Fate = Needs(&Feature {
    name: "OS service checks",
    fix: "use a script check, with `args` that run `systemctl is-active`",
});
