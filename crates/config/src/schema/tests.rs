use std::collections::BTreeSet;
use std::fmt::Write;

use expect_test::expect_file;

use super::agent::AUDIT_SINK;
use super::definitions::{CHECK, EXPOSED_PATH, PROXY, SERVICE, UPSTREAM, WATCH};
use super::{AGENT, Fate, Key, Table};

const MANUAL: &str = include_str!("../../../../docs/configuration.md");
const GENERATED_FROM: &str = "<!-- The rest is written from the key tables: UPDATE_EXPECT=1 cargo test -p tribune-config -->\n";

static TABLES: [(&str, &Table); 8] = [
    ("service.proxy.", &PROXY),
    ("service.proxy.upstreams.", &UPSTREAM),
    ("service.proxy.expose.paths.", &EXPOSED_PATH),
    ("", &AGENT),
    ("service.", &SERVICE),
    ("check.", &CHECK),
    ("watches.", &WATCH),
    ("audit.sink.NAME.", &AUDIT_SINK),
];

#[test]
fn keys_are_distinct_and_old_names_lead_to_current_ones() {
    for (_, table) in TABLES {
        let mut seen = BTreeSet::new();
        for key in table.keys {
            assert!(seen.insert(key.path), "{} is listed twice", key.path);
            assert_eq!(key.path, key.path.to_lowercase());
            assert!(
                table.members(&format!("{}.", key.path)).next().is_none(),
                "{} is also a block",
                key.path
            );
            if let Fate::Alias(current) | Fate::Renamed(current) = key.fate {
                let fate = table.get(current).map(|key| key.fate);
                assert!(
                    !matches!(
                        fate,
                        None | Some(Fate::Alias(_) | Fate::Renamed(_) | Fate::Removed(_))
                    ),
                    "{current}"
                );
            }
        }
    }
}

/// The heading and the row of the manual under which a key that is not simply honoured belongs.
fn place(key: &Key) -> Option<(&'static str, String)> {
    Some(match key.fate {
        Fate::Honoured | Fate::Alias(_) => return None,
        Fate::Depends(rule) => ("Keys that depend on others\n\n| Rule", rule.into()),
        Fate::Needs(feature) => {
            ("Keys that stop the agent\n\n| What this build lacks", feature.name.into())
        }
        Fate::NoEffect(reason) => ("Keys without effect\n\n| Reason", reason.into()),
        Fate::Renamed(current) => {
            ("Old names, accepted with a warning\n\n| Current name", format!("`{current}`"))
        }
        Fate::Removed(fix) => ("Removed keys, refused as in Consul\n\n| Fix", fix.into()),
    })
}

#[test]
fn the_manual_lists_every_key() {
    let (prose, _) = MANUAL.split_once(GENERATED_FROM).unwrap();
    let mut rows: Vec<((&str, String), Vec<String>)> = Vec::new();
    for (prefix, key) in
        TABLES.iter().flat_map(|(prefix, table)| table.keys.iter().map(move |key| (prefix, key)))
    {
        let Some(place) = place(key) else {
            let leaf = key.path.rsplit('.').next().unwrap();
            assert!(
                [key.path, leaf].iter().any(|name| prose.contains(&format!("`{name}`"))),
                "describe {}",
                key.path
            );
            continue;
        };
        let name = format!("`{prefix}{}`", key.path);
        match rows.iter_mut().find(|(known, _)| *known == place) {
            Some((_, names)) => names.push(name),
            None => rows.push((place, vec![name])),
        }
    }
    rows.sort_by_key(|((heading, _), _)| *heading);

    let mut manual = format!("{prose}{GENERATED_FROM}");
    for section in rows.chunk_by(|a, b| a.0.0 == b.0.0) {
        writeln!(manual, "\n## {} | Keys |\n| --- | --- |", section[0].0.0).unwrap();
        for ((_, row), names) in section {
            writeln!(manual, "| {row} | {} |", names.join(", ")).unwrap();
        }
    }
    expect_file!["../../../../docs/configuration.md"].assert_eq(&manual);
}
