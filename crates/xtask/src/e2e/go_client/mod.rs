//! The official Go client's own tests, unedited, with tribune on `PATH` as `consul`.

mod certificates;
mod expectations;
mod runner;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};

use self::expectations::{Expectations, Verdict};
use self::runner::{Runner, Test};
use super::Tally;
use crate::workspace;

const EXPECTED_FAILURES: &str = "e2e/go-client/expected-failures";

/// The tests mostly sleep: each waits two seconds for its server, however soon that is up.
const PARALLEL_TESTS: usize = 6;
/// Go's HTTP/2 client says this in place of a TLS alert that comes before its first request has
/// gone out. Such a run says nothing of the server, and is repeated.
const LOST_ALERT: &str = "http2: client conn could not be established";
const MAX_RUNS: usize = 10;

pub fn run(binary: &Path, names: &[String]) -> Result<Tally> {
    let listed = fs::read_to_string(workspace::path(EXPECTED_FAILURES))?;
    let expectations = Expectations::parse(&listed).context(EXPECTED_FAILURES)?;
    let runner = Runner::build(binary)?;
    let mut tests = runner.tests()?;
    let exists = |name: &str| tests.iter().any(|test| test.id == name);

    let mut tally = Tally::default();
    for name in expectations.names().filter(|name| !exists(name)) {
        println!("FAIL {name} is in {EXPECTED_FAILURES}, but there is no such test");
        tally.failed += 1;
    }
    for name in names {
        ensure!(exists(name), "there is no test {name}");
    }
    tests.retain(|test| names.is_empty() || names.contains(&test.id));

    let verdicts = in_parallel(&tests, |test| judge(&runner, &expectations, test));
    let count = |verdict| verdicts.iter().filter(|&&found| found == verdict).count();
    let expected = count(Verdict::ExpectedFailure);
    tally.passed = count(Verdict::Passed);
    tally.failed += tests.len() - tally.passed - expected;
    println!(
        "go-client: {} of {} tests pass, {expected} fail as listed",
        tally.passed,
        tests.len()
    );
    Ok(tally)
}

fn judge(runner: &Runner, expectations: &Expectations, test: &Test) -> Verdict {
    let run = || runner.run(test).unwrap_or_else(|error| format!("{error:#}"));
    let mut logs = std::iter::repeat_with(run).take(MAX_RUNS);
    let log = logs.find(|log| !log.contains(LOST_ALERT)).unwrap_or_else(run);
    let verdict = expectations.judge(&test.id, runner::outcome(&test.function, &log));
    if let Verdict::Failed(what) = verdict {
        let path = runner.log_path(test);
        println!("FAIL {} {what}\n{}    see {}", test.id, runner::excerpt(&log), path.display());
    }
    verdict
}

fn in_parallel(tests: &[Test], run: impl Fn(&Test) -> Verdict + Sync) -> Vec<Verdict> {
    let next = AtomicUsize::new(0);
    let work = || {
        std::iter::from_fn(|| tests.get(next.fetch_add(1, Ordering::Relaxed)).map(&run)).collect()
    };
    thread::scope(|scope| {
        let workers = [(); PARALLEL_TESTS].map(|()| scope.spawn::<_, Vec<_>>(work));
        workers.into_iter().flat_map(|worker| worker.join().unwrap_or_default()).collect()
    })
}
