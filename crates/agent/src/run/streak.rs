//! Thresholds: how many results in a row it takes before a check's status follows them.

use tribune_model::{Status, Thresholds};

#[derive(Default)]
pub(super) struct Streak {
    successes: u32,
    failures: u32,
}

impl Streak {
    /// The status to report after this result, if any. A warning counts as a success.
    pub fn observe(&mut self, result: Status, thresholds: Thresholds) -> Option<Status> {
        if result != Status::Critical {
            *self = Self { successes: self.successes.saturating_add(1), failures: 0 };
            return (self.successes >= thresholds.success_before_passing).then_some(result);
        }
        *self = Self { successes: 0, failures: self.failures.saturating_add(1) };
        if self.failures >= thresholds.failures_before_critical {
            Some(Status::Critical)
        } else {
            (self.failures >= thresholds.failures_before_warning).then_some(Status::Warning)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One letter a result or a report: passing, warning, critical, or `-` for no report.
    fn reports(results: &str, [success, warning, critical]: [u32; 3]) -> String {
        let thresholds = Thresholds {
            success_before_passing: success,
            failures_before_warning: warning,
            failures_before_critical: critical,
        };
        let mut streak = Streak::default();
        let report = |letter| {
            let result = match letter {
                'p' => Status::Passing,
                'w' => Status::Warning,
                _ => Status::Critical,
            };
            streak.observe(result, thresholds).map_or("-", |status| &status.as_str()[..1])
        };
        results.chars().map(report).collect()
    }

    #[test]
    fn a_status_follows_only_a_long_enough_streak() {
        assert_eq!(reports("pwcp", [0, 0, 0]), "pwcp");
        assert_eq!(reports("ppcpwccccp", [2, 2, 3]), "-p--w-wcc-");
    }
}
