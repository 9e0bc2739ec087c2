//! The list of tests that are known not to pass, and what it makes of each result.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
    NeverRan,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Passed,
    ExpectedFailure,
    Failed(&'static str),
}

pub struct Expectations<'a>(BTreeSet<&'a str>);

impl<'a> Expectations<'a> {
    /// Each line is a test's name and then the reason, or a `#` comment.
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut names = BTreeSet::new();
        for line in text.lines().map(str::trim).filter(|l| !l.is_empty() && !l.starts_with('#')) {
            let Some((name, _reason)) = line.split_once(char::is_whitespace) else {
                bail!("{line} has no reason")
            };
            ensure!(names.insert(name), "{name} is listed twice");
        }
        Ok(Self(names))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().copied()
    }

    pub fn judge(&self, name: &str, outcome: Outcome) -> Verdict {
        match (outcome, self.0.contains(name)) {
            (Outcome::NeverRan, _) => Verdict::Failed("never ran"),
            (Outcome::Passed, false) => Verdict::Passed,
            (Outcome::Passed, true) => Verdict::Failed("passes: take it off the expected failures"),
            (Outcome::Failed | Outcome::Skipped, true) => Verdict::ExpectedFailure,
            (Outcome::Failed, false) => Verdict::Failed("failed"),
            (Outcome::Skipped, false) => Verdict::Failed("skipped itself"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_list_foretells_is_accepted() {
        let list = Expectations::parse("# ACLs\n\nListed  needs ACLs\r\n").unwrap();
        let accepted = |name, outcome| !matches!(list.judge(name, outcome), Verdict::Failed(_));
        let outcomes = [Outcome::Passed, Outcome::Failed, Outcome::Skipped, Outcome::NeverRan];
        assert_eq!(outcomes.map(|o| accepted("Listed", o)), [false, true, true, false]);
        assert_eq!(outcomes.map(|o| accepted("Other", o)), [true, false, false, false]);
    }

    #[test]
    fn an_entry_needs_a_reason_and_appears_once() {
        let error = |text| Expectations::parse(text).err().unwrap().to_string();
        assert_eq!(error("TestA \n"), "TestA has no reason");
        assert_eq!(error("TestA x\nTestA y"), "TestA is listed twice");
    }
}
