//! What loading has to tell the operator, and how it is shown.

use std::fmt;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use tribune_hcl::Span;

/// More findings of one class than this help nobody, and each costs a pass over its file to show.
const MOST_PER_CLASS: usize = 100;

/// The name of the source that flags come from.
pub(crate) const COMMAND_LINE: &str = "command line";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub class: Class,
    pub message: String,
    pub fix: String,
    pub location: Option<Location>,
    pub bearing: Bearing,
}

/// What the doctor makes of a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bearing {
    Fault,
    /// An idle or outdated setting, with which all works.
    Harmless,
    /// No fault for Consul, which has the feature.
    Unbuilt,
    /// A relative path that leads nowhere from here, and may from a running agent's directory.
    RelativePath,
    /// gRPC demands certificates of Envoy.
    GrpcClients,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Warning,
    /// Valid, but it needs a file or interface that this machine lacks, or a feature that this build lacks.
    CannotStart,
    Error,
}

/// Why a configuration is being loaded, which decides how much [`Class::CannotStart`] weighs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To run here and now: the agent, a reload, `validate -strict`.
    Run,
    /// To judge files that may be meant for another machine.
    Validate,
}

impl Finding {
    pub fn is_fatal(&self, purpose: Purpose) -> bool {
        self.class == Class::Error || (self.class == Class::CannotStart && purpose == Purpose::Run)
    }

    /// Several lines for a terminal, quoting the source. `Display` gives one line for a log.
    pub fn render(&self, purpose: Purpose, color: bool) -> String {
        let level = if self.is_fatal(purpose) { Level::ERROR } else { Level::WARNING };
        let mut report = Group::with_title(level.primary_title(&self.message));
        if let Some(Location { source, span }) = &self.location {
            let mark = AnnotationKind::Primary.span(span.clone());
            report =
                report.element(Snippet::source(&source.text).path(&source.name).annotation(mark));
        }
        if self.class == Class::CannotStart && purpose == Purpose::Validate {
            report = report.element(
                Level::NOTE.message("this is valid, but the agent will refuse to start here"),
            );
        }
        let renderer = if color { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[report.element(Level::HELP.message(&self.fix))])
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        write!(f, "{}; {}", self.message, self.fix)
    }
}

/// A file, an `-hcl` fragment or a flag, with its secrets blanked out.
#[derive(PartialEq, Eq)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
}

/// Where something was written. It displays as `file:line`.
#[derive(Clone, PartialEq, Eq)]
pub struct Location {
    pub(crate) source: Arc<Source>,
    pub(crate) span: Span,
}

impl Location {
    pub fn file(&self) -> &str {
        &self.source.name
    }

    pub fn line(&self) -> usize {
        self.source.text.bytes().take(self.span.start).filter(|byte| *byte == b'\n').count() + 1
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.file() {
            COMMAND_LINE => f.write_str(COMMAND_LINE),
            file => write!(f, "{file}:{}", self.line()),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Collects findings.
#[derive(Default)]
pub(crate) struct Findings {
    kept: Vec<Finding>,
    counts: [usize; 3],
    /// For the next one.
    bearing: Option<Bearing>,
}

impl Findings {
    /// Gives the next finding another bearing than [`Bearing::Fault`].
    pub fn bearing(&mut self, bearing: Bearing) -> &mut Self {
        self.bearing = Some(bearing);
        self
    }

    pub fn warn<'a>(
        &mut self,
        at: impl Into<Option<&'a Location>>,
        message: impl fmt::Display,
        fix: impl fmt::Display,
    ) {
        self.add(Class::Warning, at.into(), &message, &fix);
    }

    pub fn cannot_start<'a>(
        &mut self,
        at: impl Into<Option<&'a Location>>,
        message: impl fmt::Display,
        fix: impl fmt::Display,
    ) {
        self.add(Class::CannotStart, at.into(), &message, &fix);
    }

    pub fn error<'a>(
        &mut self,
        at: impl Into<Option<&'a Location>>,
        message: impl fmt::Display,
        fix: impl fmt::Display,
    ) {
        self.add(Class::Error, at.into(), &message, &fix);
    }

    fn add(
        &mut self,
        class: Class,
        at: Option<&Location>,
        message: &dyn fmt::Display,
        fix: &dyn fmt::Display,
    ) {
        let (message, fix) = (message.to_string(), fix.to_string());
        let usual =
            if tribune_model::is_unbuilt(&message) { Bearing::Unbuilt } else { Bearing::Fault };
        let bearing = self.bearing.take().unwrap_or(usual);
        let finding = Finding { class, message, fix, location: at.cloned(), bearing };
        // HTTPS and RPC may inherit one mistake from `tls.defaults`.
        if self.kept.contains(&finding) {
            return;
        }
        self.counts[class as usize] += 1;
        if self.counts[class as usize] <= MOST_PER_CLASS {
            self.kept.push(finding);
        }
    }

    pub fn has(&self, class: Class) -> bool {
        self.counts[class as usize] > 0
    }

    /// The findings, gravest last, where a terminal leaves them in view.
    pub fn finish(mut self) -> Vec<Finding> {
        for class in [Class::Warning, Class::CannotStart, Class::Error] {
            if let more @ 1.. = self.counts[class as usize].saturating_sub(MOST_PER_CLASS) {
                let (message, fix) = (
                    format!("{more} more are not shown"),
                    "mend those above to see them".to_owned(),
                );
                self.kept.push(Finding {
                    class,
                    message,
                    fix,
                    location: None,
                    bearing: Bearing::Harmless,
                });
            }
        }
        self.kept.sort_by_key(|finding| finding.class);
        self.kept
    }
}
