//! What the doctor has to say, and how it is printed.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// One fault repeated across a fleet needs no more than this.
const MOST_PER_CHECK: usize = 20;
const MOST_EVIDENCE: usize = 8;
const MAX_LINE_CHARS: usize = 1000;

/// Each is described in the manual.
pub const RULES: [&str; 35] = [
    "agent-unreachable",
    "source-unreadable",
    "config",
    "restart-needed",
    "reload-needed",
    "certificate-dates",
    "certificate-name",
    "certificate-issuer",
    "grpc-verify-incoming",
    "no-leader",
    "servers-unreachable",
    "failure-tolerance",
    "unreachable-address",
    "one-way-gossip",
    "failed-member",
    "agent-token",
    "service-token",
    "dns-token",
    "mesh-root",
    "proxy-not-connected",
    "proxy-rejected",
    "two-writers",
    "nomad-config",
    "nomad-grpc",
    "nomad-consul-binary",
    "nomad-cni",
    "node-port",
    "several-services",
    "sync-skipped",
    "path-registration",
    "path-health",
    "path-intention",
    "path-certificates",
    "path-sidecar",
    "path-upstream",
];

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Report {
    pub findings: Vec<Finding>,
    pub passed: Vec<String>,
    /// Worth knowing, and no fault.
    pub notes: Vec<String>,
    pub unchecked: Vec<Unchecked>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Unchecked {
    what: String,
    why: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Finding {
    pub rule: String,
    pub symptom: String,
    pub cause: String,
    pub evidence: Vec<String>,
    /// Sentences, and under them, indented by four spaces, what to run or to write.
    pub fix: String,
}

/// Much of what is quoted comes from whoever can register a service, and goes to a terminal.
fn line(text: impl Display) -> String {
    let text = text.to_string();
    let printable = text.trim().chars().map(|it| if it.is_control() { ' ' } else { it });
    printable.take(MAX_LINE_CHARS).collect()
}

/// As one word of a shell command.
pub(crate) fn word(text: impl Display) -> String {
    shlex::try_quote(&text.to_string().replace(char::is_control, " "))
        .unwrap_or_default()
        .into_owned()
}

/// "a, b, c and 4 more".
pub(crate) fn some_of(names: impl IntoIterator<Item: Display>) -> String {
    let mut names = names.into_iter();
    let shown = Vec::from_iter(names.by_ref().take(5).map(|name| name.to_string())).join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

impl Finding {
    pub(crate) fn new(rule: &str, symptom: impl Display, cause: impl Display) -> Self {
        debug_assert!(RULES.contains(&rule), "{rule} is not among RULES");
        Self { rule: rule.into(), symptom: line(symptom), cause: line(cause), ..Self::default() }
    }

    pub(crate) fn seen(mut self, evidence: impl IntoIterator<Item: Display>) -> Self {
        let room = MOST_EVIDENCE.saturating_sub(self.evidence.len());
        self.evidence.extend(evidence.into_iter().take(room).map(line));
        self
    }

    /// Adds a sentence to the fix.
    pub(crate) fn fix(self, sentence: impl Display) -> Self {
        self.with_fix_line(&line(sentence))
    }

    /// Adds a command, or a line of configuration. It is never cut, which could undo its quoting.
    pub(crate) fn code(self, code: impl Display) -> Self {
        self.with_fix_line(&format!("    {}", code.to_string().replace(char::is_control, " ")))
    }

    fn with_fix_line(mut self, text: &str) -> Self {
        self.fix += if self.fix.is_empty() { "" } else { "\n" };
        self.fix += text;
        self
    }

    /// For a log.
    pub fn in_one_line(&self) -> String {
        let fix = Vec::from_iter(self.fix.lines().map(str::trim)).join(" ");
        format!("{} ({}). {fix}", self.cause.trim_end_matches('.'), self.evidence.join("; "))
    }
}

impl Report {
    /// `sound` is what holds if there are no findings.
    pub(crate) fn check(&mut self, sound: &str, findings: impl IntoIterator<Item = Finding>) {
        let (mut findings, before) = (findings.into_iter(), self.findings.len());
        self.findings.extend(findings.by_ref().take(MOST_PER_CHECK));
        match (self.findings[before..].last(), findings.count()) {
            (None, _) => self.passed.push(line(sound)),
            (Some(_), 0) => {}
            (Some(last), more) => {
                self.notes.push(format!("{more} more like {} are not shown", last.rule))
            }
        }
    }

    pub(crate) fn note(&mut self, text: impl Display) {
        self.notes.push(line(text));
    }

    pub(crate) fn unchecked(&mut self, what: impl Display, why: impl Display) {
        self.unchecked.push(Unchecked { what: line(what), why: line(why) });
    }

    /// For a source that somebody has named.
    pub fn unreadable(&mut self, source: &str, why: impl Display, fix: &str) {
        let finding = Finding::new("source-unreadable", format!("{source} cannot be read"), why);
        self.findings.push(finding.fix(fix));
    }

    /// Drops the findings of a rule that somebody has chosen to live with.
    pub fn skip(&mut self, rule: &str) {
        self.findings.retain(|finding| finding.rule != rule);
        self.unchecked(rule, "it was skipped");
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.passed.iter().try_for_each(|sound| writeln!(f, "ok    {sound}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "note  {note}"))?;
        for Unchecked { what, why } in &self.unchecked {
            writeln!(f, "?     Not checked: {what}: {why}")?;
        }
        // Last, where a terminal leaves them in view.
        for Finding { rule, symptom, cause, evidence, fix } in &self.findings {
            // An agent's own findings have come over the network.
            writeln!(
                f,
                "\nFAIL  {} [{}]\n      Cause: {}",
                line(symptom),
                line(rule),
                line(cause)
            )?;
            evidence.iter().try_for_each(|seen| writeln!(f, "      Seen:  {}", line(seen)))?;
            for (at, text) in fix.lines().enumerate() {
                let label = if at == 0 { "Fix:" } else { "" };
                writeln!(f, "      {label:7}{}", text.replace(char::is_control, " "))?;
            }
        }
        match self.findings.len() {
            0 => write!(f, "\nNothing is wrong in what was checked."),
            1 => write!(f, "\n1 finding."),
            count => write!(f, "\n{count} findings."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_can_neither_steer_the_terminal_nor_add_a_command() {
        let name = "web\x1b[2J\n$(reboot)'";
        let finding = Finding::new("config", name, name).seen([name]).code(word(name));
        let mut report = Report::default();
        report.check("", [finding.clone()]);
        assert!(!report.to_string().contains('\x1b'));
        assert_eq!(shlex::split(&finding.fix).unwrap(), ["web [2J $(reboot)'"]);
    }

    #[test]
    fn the_manual_describes_every_rule() {
        let manual = include_str!("../../../docs/doctor.md");
        let missing = RULES.iter().filter(|rule| !manual.contains(&format!("| `{rule}` |")));
        assert_eq!(Vec::from_iter(missing), [&""; 0]);
    }
}
