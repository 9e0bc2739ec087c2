//! The table of results, and the targets that they are held to.

use super::ceiling::Ceilings;
use super::figures::{ClusterFigures, Figure, Figures, SidecarFigures, SyncFigures};

#[derive(Clone, Copy, PartialEq)]
enum Better {
    More,
    Less,
    /// A count of mishaps, of which tribune may have none, whatever Consul has.
    Zero,
}

/// A title, its figure, and how many times better than Consul tribune has to be.
type Row<Of, Is = Figure> = (&'static str, fn(&Of) -> Is, Better, Option<f64>);

const ROWS: [Row<Figures>; 11] = [
    ("Health reads per CPU second", |f| f.health_reads, Better::More, Some(20.0)),
    ("The same, while 100 checks a second change", |f| f.changing_reads, Better::More, Some(10.0)),
    ("The same, through a client agent", |f| f.client_reads, Better::More, None),
    ("KV reads per CPU second", |f| f.kv_reads, Better::More, Some(4.0)),
    ("DNS A answers per CPU second", |f| f.dns_a, Better::More, Some(20.0)),
    ("DNS SRV answers per CPU second", |f| f.dns_srv, Better::More, Some(20.0)),
    ("Durable writes per second", |f| f.writes, Better::More, Some(10.0)),
    ("A change to the last of 1,000 watchers (ms)", |f| f.last_watcher, Better::Less, Some(8.0)),
    ("Resident memory, idle (MiB)", |f| f.idle_memory, Better::Less, Some(3.0)),
    ("Resident memory, loaded (MiB)", |f| f.loaded_memory, Better::Less, Some(4.0)),
    ("Start to first write (ms)", |f| f.first_write, Better::Less, Some(10.0)),
];

const CEILING_ROWS: [Row<Ceilings>; 5] = [
    ("Health reads per CPU second, beside nginx", |f| f.health_reads, Better::More, None),
    ("KV reads per CPU second, beside nginx", |f| f.kv_reads, Better::More, None),
    ("DNS A answers per CPU second, beside NSD", |f| f.dns_a, Better::More, None),
    ("DNS SRV answers per CPU second, beside NSD", |f| f.dns_srv, Better::More, None),
    ("Durable writes per second, beside etcd", |f| f.writes, Better::More, None),
];

const CLUSTER_ROWS: [Row<ClusterFigures, Option<Figure>>; 5] = [
    ("Durable writes per second", |f| f.writes, Better::More, None),
    ("Pause in writes, leader killed (ms)", |f| f.write_pause, Better::Less, Some(3.0)),
    ("Killed node seen as failed (ms)", |f| f.detection, Better::Less, Some(1.0)),
    ("Elections under full write load", |f| f.elections, Better::Zero, None),
    ("Requests failed in a rolling restart", |f| f.failed_requests, Better::Zero, None),
];

const SIDECAR_ROWS: [Row<SidecarFigures>; 7] = [
    ("Small requests per CPU second", |f| f.requests, Better::More, Some(1.0)),
    ("MiB per CPU second", |f| f.bulk, Better::More, Some(1.0)),
    ("New connections per CPU second", |f| f.connections, Better::More, None),
    ("p99 of small requests (µs)", |f| f.p99, Better::Less, Some(1.0)),
    ("Resident memory of each, idle (MiB)", |f| f.idle_memory, Better::Less, None),
    ("Resident memory of each, loaded (MiB)", |f| f.loaded_memory, Better::Less, Some(4.0)),
    ("Of that, not shared (MiB)", |f| f.private_memory, Better::Less, Some(4.0)),
];

/// The share of its health reads that tribune must keep when ACLs are on.
const ACL_TARGET_PERCENT: f64 = 80.0;

/// A Markdown table, and every reason to fail the run.
pub type Report = (String, Vec<String>);

pub fn compare(tribune: Option<&Figures>, consul: Option<&Figures>) -> Report {
    tabulate(&ROWS, tribune, ("Consul", consul))
}

pub fn compare_sidecars(built_in: &SidecarFigures, envoy: &SidecarFigures) -> Report {
    tabulate(&SIDECAR_ROWS, Some(built_in), ("Envoy", Some(envoy)))
}

pub fn compare_clusters(
    tribune: Option<&ClusterFigures>,
    consul: Option<&ClusterFigures>,
) -> Report {
    tabulate(&CLUSTER_ROWS, tribune, ("Consul", consul))
}

pub fn compare_acls(on: Figure, off: Figure) -> Report {
    let (title, kept) = ("Health reads per CPU second", 100.0 * on.value / off.value);
    let errors = on.errors + off.errors;
    let table = format!(
        "| tribune | ACLs on | ACLs off | Kept | Target | Errors |\n\
         | --- | ---: | ---: | ---: | ---: | ---: |\n\
         | {title} | {} | {} | {kept:.0}% | {ACL_TARGET_PERCENT}% | {errors} |\n",
        thousands(on.value),
        thousands(off.value),
    );
    let problem = if errors > 0 {
        Some(format!(
            "{} wrong or missing with them on, and {} with them off",
            on.errors, off.errors
        ))
    } else if !kept.is_normal() {
        Some("nothing was measured".to_owned())
    } else {
        let missed = format!("{kept:.1}% is below the target of {ACL_TARGET_PERCENT}%");
        (kept < ACL_TARGET_PERCENT).then_some(missed)
    };
    (table, problem.iter().map(|problem| format!("{title}, with ACLs: {problem}")).collect())
}

pub fn compare_ceilings(tribune: &Figures, ceilings: &Ceilings) -> Report {
    let &Figures { health_reads, kv_reads, dns_a, dns_srv, writes, .. } = tribune;
    let own = Ceilings { health_reads, kv_reads, dns_a, dns_srv, writes };
    tabulate(&CEILING_ROWS, Some(&own), ("The other", Some(ceilings)))
}

pub fn judge_sync(figures: &SyncFigures) -> Report {
    let rows = [
        ("Endpoint change to catalog, median (ms)", figures.change, 200.0),
        ("2,000 Services from cold (ms)", figures.cold_start, 10_000.0),
        ("Peak resident memory (MiB)", figures.memory, 100.0),
    ];
    judge("Catalog sync", &rows)
}

/// A title, a figure, and the most that it may be.
pub type Limited = (&'static str, f64, f64);

pub fn judge(heading: &str, rows: &[Limited]) -> Report {
    let mut table = format!("| {heading} | tribune | At most |\n| --- | ---: | ---: |\n");
    let mut problems = Vec::new();
    for &(title, value, limit) in rows {
        table += &format!("| {title} | {} | {} |\n", thousands(value), thousands(limit));
        let is_within = (0.0..=limit).contains(&value);
        problems.extend((!is_within).then(|| format!("{title}: {value:.0} is above {limit}")));
    }
    (table, problems)
}

fn tabulate<Of, Is: Into<Option<Figure>>>(
    rows: &[Row<Of, Is>],
    tribune: Option<&Of>,
    (rival, of_rival): (&str, Option<&Of>),
) -> Report {
    let mut table = format!("| | tribune | {rival} | Times better | Target | Errors |\n");
    table += "| --- | ---: | ---: | ---: | ---: | ---: |\n";
    let mut problems = Vec::new();
    for &(title, figure, better, target) in rows {
        let [ours, theirs] = [tribune, of_rival].map(|figures| figure(figures?).into());
        if ours.or(theirs).is_none() {
            continue;
        }
        let is_count = better == Better::Zero;
        for (server, figure) in [("tribune", ours), (rival, theirs)] {
            match figure {
                // Consul's mishaps are its figure, and no fault of the run.
                _ if is_count && server == rival => {}
                Some(Figure { value: value @ 1.0.., .. }) if is_count => {
                    problems.push(format!("{title}: {value}, and the target is none"));
                }
                Some(Figure { errors: errors @ 1.., .. }) => {
                    problems.push(format!("{title}: {errors} wrong or missing from {server}"));
                }
                Some(Figure { value, .. }) if !(value.is_normal() || is_count && value == 0.0) => {
                    problems.push(format!("{title}: nothing was measured of {server}"));
                }
                _ => {}
            }
        }
        let ratio = ours.zip(theirs).and_then(|(ours, theirs)| match better {
            Better::More => Some(ours.value / theirs.value),
            Better::Less => Some(theirs.value / ours.value),
            Better::Zero => None,
        });
        if let Some((ratio, target)) = ratio.zip(target).filter(|(ratio, target)| ratio < target) {
            problems.push(format!("{title}: {ratio:.2}x is below the target of {target}x"));
        }
        let cells = [
            ours.map(|figure| thousands(figure.value)),
            theirs.map(|figure| thousands(figure.value)),
            ratio.map(|ratio| format!("{ratio:.1}x")),
            target.map(|target| format!("{target}x")).or(is_count.then(|| "none".to_owned())),
            Some([ours, theirs].iter().flatten().map(|f| f.errors).sum::<u32>().to_string()),
        ];
        table += &format!("| {title} | {} |\n", cells.map(Option::unwrap_or_default).join(" | "));
    }
    (table, problems)
}

fn thousands(value: f64) -> String {
    let mut text = format!("{value:.0}");
    for position in (1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(position, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figures(rate: f64, cost: f64) -> Figures {
        let (rate, cost) = (Figure::exact(rate), Figure::exact(cost));
        Figures {
            health: Vec::new(),
            keys: Vec::new(),
            health_reads: rate,
            changing_reads: rate,
            client_reads: rate,
            last_watcher: Figure::exact(cost.value.powi(4)),
            kv_reads: rate,
            dns_a: rate,
            dns_srv: rate,
            writes: rate,
            idle_memory: cost,
            loaded_memory: cost,
            first_write: Figure::exact(cost.value.powi(4)),
        }
    }

    #[test]
    fn meeting_every_target_passes() {
        let (table, problems) = compare(Some(&figures(1e6, 25.0)), Some(&figures(5e4, 100.0)));
        assert!(table.contains("| 1,000,000 | 50,000 | 20.0x | 20x | 0 |"), "{table}");
        assert_eq!(problems, [""; 0]);
    }

    #[test]
    fn sync_is_held_to_limits() {
        let (_, problems) =
            judge_sync(&SyncFigures { change: 200.0, cold_start: 1.0, memory: 101.0 });
        assert_eq!(problems, ["Peak resident memory (MiB): 101 is above 100"]);
    }

    #[test]
    fn acls_may_cost_a_fifth_of_the_reads() {
        let report = |value, errors| compare_acls(Figure { value, errors }, Figure::exact(1000.0));
        assert!(report(800.0, 0).0.ends_with("| 800 | 1,000 | 80% | 80% | 0 |\n"));
        let cases = [(800.0, 0), (799.0, 0), (900.0, 1), (f64::NAN, 0)];
        assert_eq!(cases.map(|(value, errors)| report(value, errors).1.len()), [0, 1, 1, 1]);
    }

    #[test]
    fn a_cluster_is_held_to_ratios_and_to_no_mishaps() {
        let cluster = |pause, elections, failed| ClusterFigures {
            write_pause: Some(Figure::exact(pause)),
            detection: None,
            elections: Some(Figure::exact(elections)),
            writes: None,
            failed_requests: Some(Figure::exact(failed)),
        };
        let consul = cluster(3000.0, 0.0, 4.0);
        let (table, problems) = compare_clusters(Some(&cluster(1000.0, 0.0, 0.0)), Some(&consul));
        assert!(table.ends_with("restart | 0 | 4 |  | none | 0 |\n"), "{table}");
        assert!(!table.contains("Killed node"), "{table}");
        assert_eq!(problems, [""; 0]);
        assert_eq!(
            compare_clusters(Some(&cluster(1500.0, f64::NAN, 1.0)), Some(&consul)).1,
            [
                "Pause in writes, leader killed (ms): 2.00x is below the target of 3x",
                "Elections under full write load: nothing was measured of tribune",
                "Requests failed in a rolling restart: 1, and the target is none",
            ]
        );
    }

    #[test]
    fn errors_missed_targets_and_empty_runs_fail() {
        let mut tribune = figures(1e6, 26.0);
        tribune.kv_reads.errors = 3;
        let consul = Figures { writes: Figure::exact(0.0), ..figures(1e3, 100.0) };
        assert_eq!(
            compare(Some(&tribune), Some(&consul)).1,
            [
                "KV reads per CPU second: 3 wrong or missing from tribune",
                "Durable writes per second: nothing was measured of Consul",
                "Resident memory, loaded (MiB): 3.85x is below the target of 4x",
            ]
        );
    }
}
