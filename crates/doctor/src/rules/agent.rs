//! An agent that does not answer.

use tribune_client::Error;

use crate::{Finding, Report};

pub fn is_silent(error: &Error, is_expected: bool, report: &mut Report) {
    let fix = match error {
        Error::Status { status, .. } if *status == 403 => {
            "Give a token with agent:read, node:read and service:read, with -token-file or \
             CONSUL_HTTP_TOKEN."
        }
        Error::Connect { .. } if !is_expected => {
            return report.unchecked("The running agent and its datacenter", error);
        }
        Error::Connect { .. } => "Start the agent, or name it with -http-addr or CONSUL_HTTP_ADDR.",
        Error::Handshake { .. } => {
            "Name the agent's CA with -ca-file, and a name in its certificate with \
             -tls-server-name. If that certificate has expired, give -config-dir to see how to \
             renew it."
        }
        _ => {
            "Check that this is the agent's HTTP port, and start the address with https:// if it speaks TLS."
        }
    };
    let symptom = "The agent cannot be asked anything";
    report.check("", [Finding::new("agent-unreachable", symptom, error).fix(fix)]);
}
