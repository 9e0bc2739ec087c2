//! Reads while the catalog changes, and how soon a change reaches those who wait for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tribune_testkit::{Agent, DEADLINE, Http};

use super::figures::Figure;
use super::{dataset, machine};

const CHANGES_PER_SECOND: u32 = 100;
/// So that a slow write does not hold up the next.
const CHANGERS: u32 = 20;
pub const WATCHERS: usize = 1000;
const ROUNDS: usize = 5;

/// Changes that the server fell behind on count as errors.
pub fn while_checks_change(
    http: &Http,
    measure: impl FnOnce() -> Result<Figure>,
) -> Result<Figure> {
    let (start, done) = (Instant::now(), AtomicBool::new(false));
    let change = |first: u32| {
        let mut made = 0;
        for number in
            (first..).step_by(CHANGERS as usize).take_while(|_| !done.load(Ordering::Relaxed))
        {
            let due = start + Duration::from_secs(1) * number / CHANGES_PER_SECOND;
            thread::sleep(due.saturating_duration_since(Instant::now()));
            dataset::change_check(http, number as usize, &number.to_string());
            made += 1;
        }
        made
    };
    thread::scope(|scope| {
        let changers =
            Vec::from_iter((0..CHANGERS).map(|first| scope.spawn(move || change(first))));
        let figure = measure();
        done.store(true, Ordering::Relaxed);
        let due = (start.elapsed().as_secs_f64() * f64::from(CHANGES_PER_SECOND) * 0.9) as u32;
        let made: u32 = changers.into_iter().map(|it| it.join().unwrap_or(0)).sum();
        figure.map(|figure| Figure { errors: figure.errors + due.saturating_sub(made), ..figure })
    })
}

/// The median, in milliseconds, from sending a write until every watcher has read the whole reply.
pub fn to_last_watcher(agent: &Agent) -> Result<Figure> {
    let path = "/v1/health/service/svc-0?passing";
    let (mut watchers, mut times, mut errors) = (connect(agent, WATCHERS)?, Vec::new(), 0);
    for round in 0..ROUNDS {
        park(agent, &mut watchers, |_| path.into())?;
        let (mark, start) = (format!("round {round}"), Instant::now());
        dataset::change_check(agent, 0, &mark);
        let replies = watchers.iter_mut().map(reply).collect::<Result<Vec<_>>>()?;
        times.push(start.elapsed());
        errors += replies.iter().filter(|it| !String::from_utf8_lossy(it).contains(&mark)).count();
    }
    times.sort();
    Ok(Figure { value: times[ROUNDS / 2].as_secs_f64() * 1e3, errors: errors.try_into()? })
}

pub type Watcher = BufReader<TcpStream>;

pub fn connect(agent: &Agent, count: usize) -> Result<Vec<Watcher>> {
    let open = |_| {
        let stream = TcpStream::connect(agent.http_addr())?;
        stream.set_read_timeout(Some(DEADLINE))?;
        Ok(BufReader::new(stream))
    };
    (0..count).map(open).collect()
}

/// Has each watch its path, which has a query, and returns once the server has nothing more to do.
pub fn park(agent: &Agent, watchers: &mut [Watcher], path: impl Fn(usize) -> String) -> Result<()> {
    let mut last = (String::new(), 0);
    for (number, watcher) in watchers.iter_mut().enumerate() {
        let path = path(number);
        if path != last.0 {
            last = (path.clone(), agent.get(&path).ok().index());
        }
        let request = format!("GET {path}&index={} HTTP/1.1\r\nHost: bench\r\n\r\n", last.1);
        watcher.get_mut().write_all(request.as_bytes())?;
    }
    machine::wait_until_idle(agent.pid())
}

/// Its body, whether that has a length or comes in chunks.
fn reply(watcher: &mut Watcher) -> Result<Vec<u8>> {
    let line = |watcher: &mut Watcher| watcher.lines().next().context("the server hung up");
    let (mut length, mut body) = (None, Vec::new());
    while let Some(header) = Some(line(watcher)??.to_lowercase()).filter(|it| !it.is_empty()) {
        length = length.or(header.strip_prefix("content-length: ").and_then(|it| it.parse().ok()));
    }
    loop {
        let size = match length {
            Some(length) => length,
            None => u64::from_str_radix(&line(watcher)??, 16)?,
        };
        watcher.take(size).read_to_end(&mut body)?;
        if length.is_some() || line(watcher).is_ok() && size == 0 {
            return Ok(body);
        }
    }
}
