//! A machine held in memory, and shorthands for loading on it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, Command, FromArgMatches};
use expect_test::Expect;
use tribune_config::{AgentFlags, Config, Host, Interface, InterfaceFlags, Loaded, load};

pub struct Machine {
    files: BTreeMap<PathBuf, Vec<u8>>,
    pub networks: Vec<(&'static str, &'static str)>,
    pub env: Vec<(&'static str, &'static str)>,
}

impl Machine {
    pub fn new() -> Self {
        Machine {
            files: BTreeMap::new(),
            networks: vec![("lo", "127.0.0.1/8"), ("eth0", "10.0.0.7/24")],
            env: Vec::new(),
        }
    }

    pub fn with(mut self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.files.insert(path.into(), contents.as_ref().to_vec());
        self
    }

    pub fn load(&self, args: &[&str]) -> Loaded {
        let command = AgentFlags::augment_args(Command::new("agent").no_binary_name(true));
        let matches = command.try_get_matches_from(args).expect("the flags parse");
        load(&AgentFlags::from_arg_matches(&matches).expect("the flags convert"), self)
    }

    /// The configuration, which must draw no finding.
    #[track_caller]
    pub fn config(&self, args: &[&str]) -> Config {
        let loaded = self.load(args);
        assert_eq!(summary(&loaded), "");
        loaded.config.expect("a configuration without findings is complete")
    }
}

/// One line for each finding.
pub fn summary<T>(loaded: &Loaded<T>) -> String {
    loaded.findings.iter().map(|finding| format!("{:?} {finding}\n", finding.class)).collect()
}

/// Loads each text as `a.hcl` under `-dev`, and compares all their findings.
pub fn check(texts: &[&str], expected: Expect) {
    let findings = texts.iter().map(|text| {
        let found =
            summary(&Machine::new().with("a.hcl", text).load(&["--dev", "--config-file=a.hcl"]));
        assert_ne!(found, "", "nothing was found in {text}");
        found
    });
    expected.assert_eq(&findings.collect::<String>());
}

fn not_found() -> io::Error {
    io::ErrorKind::NotFound.into()
}

impl Host for Machine {
    fn read(&self, path: &Path, limit: usize) -> io::Result<Vec<u8>> {
        self.files
            .get(path)
            .map(|bytes| bytes[..limit.min(bytes.len())].to_vec())
            .ok_or_else(not_found)
    }

    fn is_dir(&self, path: &Path) -> io::Result<bool> {
        self.files
            .keys()
            .find(|file| file.starts_with(path))
            .map(|file| file != path)
            .ok_or_else(not_found)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<PathBuf>> {
        self.is_dir(dir)?;
        let child = |file: &PathBuf| Some(dir.join(file.strip_prefix(dir).ok()?.iter().next()?));
        // Backwards, since a real directory is in no order either.
        Ok(self.files.keys().rev().filter_map(child).collect())
    }

    fn env(&self, name: &str) -> Option<String> {
        self.env.iter().find(|(set, _)| *set == name).map(|(_, value)| (*value).to_owned())
    }

    fn hostname(&self) -> io::Result<String> {
        Ok("box".into())
    }

    fn interfaces(&self) -> io::Result<Vec<Interface>> {
        let interface = |&(name, network): &(&str, &str)| Interface {
            name: name.into(),
            network: network.parse().expect("the network is valid"),
            flags: InterfaceFlags { up: true, loopback: name == "lo", ..InterfaceFlags::default() },
            default_route: name == "eth0",
        };
        Ok(self.networks.iter().map(interface).collect())
    }
}
