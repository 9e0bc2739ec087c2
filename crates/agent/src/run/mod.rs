//! The task behind each check, which keeps its result current.

mod alias;
mod streak;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;
use tribune_model::{CheckKind, CheckSpec, Probe, Status, Thresholds};

use crate::registry::Source;
use crate::state::MIN_DEREGISTER_AFTER;
use crate::sync::Ticket;
use crate::{Inner, Scripts};

const MIN_INTERVAL: Duration = Duration::from_secs(1);
/// First probes are spread over this long, so that many checks do not all run at once.
const FIRST_PROBE_SPREAD: Duration = Duration::from_millis(500);
const MIN_TTL_POLL: Duration = Duration::from_millis(100);

pub(crate) fn spawn(agent: &Arc<Inner>, check: &Arc<CheckSpec>) -> AbortOnDropHandle<Option<()>> {
    warn_of_floors(check);
    let runner = Runner { agent: agent.clone(), check: check.clone() };
    AbortOnDropHandle::new(agent.tasks.spawn(agent.until_stopped(runner.run())))
}

fn warn_of_floors(spec: &CheckSpec) {
    let check = &spec.id;
    if matches!(spec.kind, CheckKind::Probe { interval, .. } if interval < MIN_INTERVAL) {
        tracing::warn!(check, "the interval is below the minimum, so 1s is used");
    }
    match spec.deregister_after {
        Some(_) if spec.service_id.is_empty() => {
            tracing::warn!(
                check,
                "DeregisterCriticalServiceAfter does nothing: the check has no service"
            );
        }
        Some(limit) if limit < MIN_DEREGISTER_AFTER => {
            tracing::warn!(
                check,
                "DeregisterCriticalServiceAfter is below the minimum, so 1m is used"
            );
        }
        _ => {}
    }
}

impl Scripts {
    /// Why a script from `source` may not run, if it may not.
    pub(crate) fn refusal(self, source: Source) -> Option<&'static str> {
        match (self, source) {
            (Self::All, _) | (Self::FromConfig, Source::Config) => None,
            (Self::FromConfig, Source::Api) => Some(
                "Scripts are disabled on this agent from remote calls; define the check in a config \
                 file, or configure 'enable_script_checks' to true",
            ),
            (Self::None, _) => Some(
                "Scripts are disabled on this agent; to enable, configure \
                 'enable_local_script_checks' for config files, or 'enable_script_checks' for the \
                 HTTP API too",
            ),
        }
    }
}

struct Runner {
    agent: Arc<Inner>,
    check: Arc<CheckSpec>,
}

impl Runner {
    async fn run(self) {
        match &self.check.kind {
            CheckKind::Probe { probe, interval, timeout, thresholds } => {
                self.probe(probe, MIN_INTERVAL.max(*interval), *timeout, *thresholds).await;
            }
            CheckKind::Ttl(ttl) => self.time(*ttl).await,
            CheckKind::Alias { node: None, service_id } => {
                self.mirror_local(service_id.as_deref().unwrap_or_default()).await;
            }
            CheckKind::Alias { node: Some(node), service_id } => {
                self.mirror_remote(node, service_id.as_deref()).await;
            }
            CheckKind::Maintenance => self.report(Status::Critical, String::new()),
        }
    }

    async fn probe(
        &self,
        probe: &Probe,
        interval: Duration,
        timeout: Duration,
        thresholds: Thresholds,
    ) {
        let mut streak = streak::Streak::default();
        sleep(FIRST_PROBE_SPREAD.mul_f64(rand::random())).await;
        loop {
            // Asked each time: a reload changes both, and a script may outlive the policy that allowed it.
            let (refusal, limit, exposure) = {
                let state = self.agent.state.lock();
                let exposure = state.registry.exposed.get(&self.check.id).cloned();
                (state.refusal(&self.check), state.output_limit(&self.check), exposure)
            };
            let probe = exposure.as_ref().map_or(probe, |exposure| &exposure.probe);
            if let Some(refusal) = refusal {
                self.report(Status::Critical, refusal.into());
            } else {
                let outcome =
                    self.agent.prober.with_output_max_size(limit).run(probe, timeout).await;
                if let Some(status) = streak.observe(outcome.status, thresholds) {
                    self.report(status, outcome.output);
                }
            }
            sleep(interval).await;
        }
    }

    /// Reporting in only ever moves the deadline later, so nothing needs to wake this.
    async fn time(&self, ttl: Duration) {
        loop {
            let health =
                self.agent.state.lock().health.get(&self.check.id).map(|health| health.expires_at);
            match health.flatten() {
                Some(deadline) => sleep_until(deadline).await,
                None => sleep(ttl.max(MIN_TTL_POLL)).await,
            }
            if self.agent.state.lock().expire(&self.check, Instant::now()) {
                tracing::warn!(check = self.check.id, "check missed its TTL, and is now critical");
                self.agent.announce_result();
            }
        }
    }

    fn report(&self, status: Status, output: String) {
        let mut state = self.agent.state.lock();
        let before = state.health.get(&self.check.id).map(|health| health.status);
        let news = state.record(&self.check, status, output, Instant::now());
        drop(state);
        let check = &self.check.id;
        match (news, before == Some(status)) {
            (false, _) => return,
            // Aliases quote each other's output, so only a status may wake them.
            (true, true) => {
                self.agent.pass_on();
                return;
            }
            (true, false) if status == Status::Passing => {
                tracing::info!(check, "check is now passing")
            }
            (true, false) => tracing::warn!(check, "check is now {status}"),
        }
        self.agent.announce_result();
    }
}

impl Inner {
    pub(crate) fn announce_result(&self) -> Ticket {
        self.status_changes.send_replace(());
        self.pass_on()
    }
}
