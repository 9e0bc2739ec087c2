//! `prefix_filter` and `filter_default`.

/// The longest prefix that matches a metric's name decides, and blocking wins a tie.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetricsFilter {
    /// The `+` entries of `prefix_filter`, without their sign.
    pub allowed_prefixes: Vec<String>,
    /// The `-` entries, likewise.
    pub blocked_prefixes: Vec<String>,
    pub filter_default: bool,
}

impl Default for MetricsFilter {
    fn default() -> Self {
        Self { allowed_prefixes: Vec::new(), blocked_prefixes: Vec::new(), filter_default: true }
    }
}

impl MetricsFilter {
    /// A gauge has two spellings, with and without the host's name, and a rule may use either.
    pub(super) fn allows(&self, spellings: [&str; 2]) -> bool {
        let longest = |prefixes: &[String]| {
            let matching = prefixes
                .iter()
                .filter(|prefix| spellings.iter().any(|name| name.starts_with(*prefix)));
            matching.map(String::len).max()
        };
        match (longest(&self.allowed_prefixes), longest(&self.blocked_prefixes)) {
            (None, None) => self.filter_default,
            (allowed, blocked) => allowed > blocked,
        }
    }
}
