//! Saying in the log that ACLs are why a name does not resolve, since a DNS reply must not.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tribune_model::{Answer, DefaultPolicy, Error, Result};
use tribune_seam::{Caller, Guard, Reply};

const ADVICE: &str = "set acl.tokens.dns to a token with the templated policy builtin/dns";
/// Any client can cause a line with every packet.
const REFUSAL_INTERVAL: Duration = Duration::from_secs(60);
/// Hiding names may be just what the operator wants.
const HIDING_INTERVAL: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Hints {
    refused: Throttle,
    filtered: Throttle,
    anonymous: Throttle,
}

impl Hints {
    pub fn consider(&self, guard: &dyn Guard, caller: &Caller, reply: &Result<Reply>) {
        // Servers do not tell an anonymous caller whether anything was left out.
        let is_shut_out =
            || caller.token.0.is_none() && guard.default_policy() == Some(DefaultPolicy::Deny);
        match reply {
            Err(error @ Error::Forbidden(_)) if self.refused.allows(REFUSAL_INTERVAL) => {
                tracing::warn!(%error, "a DNS lookup was refused: {ADVICE}");
            }
            Ok(reply) if reply.filtered && self.filtered.allows(HIDING_INTERVAL) => tracing::warn!(
                "ACLs hid part of a DNS answer, for want of node:read or service:read: if that is \
                 not meant, {ADVICE}"
            ),
            Ok(reply)
                if is_empty(reply.answer())
                    && is_shut_out()
                    && self.anonymous.allows(HIDING_INTERVAL) =>
            {
                tracing::warn!(
                    "a DNS lookup found nothing, and DNS sees only what the anonymous token may \
                     read: if the name exists, {ADVICE}"
                );
            }
            _ => {}
        }
    }
}

fn is_empty(answer: &Answer) -> bool {
    match answer {
        Answer::Instances(instances) => instances.is_empty(),
        Answer::Nodes(nodes) => nodes.is_empty(),
        _ => false,
    }
}

#[derive(Default)]
struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    fn allows(&self, interval: Duration) -> bool {
        let mut last = self.0.lock();
        let is_due = last.is_none_or(|last| last.elapsed() >= interval);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}
