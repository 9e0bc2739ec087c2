//! Runs `scripts/*.txt`. Each line is a command, `? query` or `watch query`, and after `=>` its
//! result, the index (`#`), and the watches that it woke. `---` starts from an empty store.
//!
//! Write the left side, run with `UPDATE_EXPECT=1`, and read the diff.

use std::fs;
use std::path::Path;

use expect_test::expect_file;
use tribune_store::State;

use crate::{language, show, wakes, write};

#[test]
fn scripts_give_the_results_written_in_them() {
    for file in
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/store/scripts")).unwrap()
    {
        let path = file.unwrap().path();
        expect_file![&path].assert_eq(&Script::default().run(&fs::read_to_string(&path).unwrap()));
    }
}

#[derive(Default)]
pub struct Script {
    pub state: State,
    pub watches: Vec<String>,
}

impl Script {
    pub fn run(&mut self, script: &str) -> String {
        let run_line = |line: &str| {
            let line = line.split_once(" => ").map_or(line, |(input, _)| input).trim_end();
            self.step(line).map_or(format!("{line}\n"), |result| format!("{line:44} => {result}\n"))
        };
        script.lines().map(run_line).collect()
    }

    fn step(&mut self, line: &str) -> Option<String> {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("" | "#", _) => {}
            ("---", _) => *self = Self::default(),
            ("watch", query) => self.watches.push(query.into()),
            ("?", query) => return Some(self.read(query)),
            _ => return Some(self.write(line)),
        }
        None
    }

    fn read(&self, query: &str) -> String {
        match self.state.read(&language::query(query)) {
            Ok(reading) => format!("{} #{}", show::answer(&reading.answer), reading.index),
            Err(error) => format!("error: {error}"),
        }
    }

    fn write(&mut self, line: &str) -> String {
        let before = self.state.clone();
        let applied = write(&mut self.state, line);
        let mut result = show::outcome(&applied.outcome).replace('\n', " ");
        if self.state.index() != before.index() {
            result += &format!(" #{}", self.state.index());
        }
        let topics = |watch: &str| before.read(&language::query(watch)).unwrap().topics;
        let woken = self.watches.iter().filter(|watch| wakes(&applied, &topics(watch)));
        result + &woken.map(|watch| format!(" !{watch}")).collect::<String>()
    }
}
