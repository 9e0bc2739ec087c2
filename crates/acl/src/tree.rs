//! One resource's merged rules, in a radix tree.

use crate::Access;
use crate::rules::{Level, Scope};

/// What equal rules come to, and which of them prevailed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Verdict {
    pub level: Level,
    /// Indexes of the source, and of the rule within it.
    pub origin: (usize, usize),
}

/// Nodes refer to each other by index, so that nothing recurses however deep the rules go.
#[derive(Debug)]
pub(crate) struct Tree {
    nodes: Vec<Node>,
}

#[derive(Debug, Default)]
struct Node {
    /// The letters between the parent's branching letter and here.
    label: String,
    /// Sorted by their branching letter.
    children: Vec<(char, usize)>,
    exact: Option<Verdict>,
    prefix: Option<Verdict>,
    /// Of the rules here and below.
    levels: Levels,
}

/// What the rules say about one name.
#[derive(Default)]
pub(crate) struct Found {
    pub exact: Option<Verdict>,
    pub longest_prefix: Option<Verdict>,
    /// Of the rules whose names start with this one.
    pub below: Levels,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Levels([bool; Level::ALL.len()]);

impl Levels {
    /// Whether each level in the set grants `access`.
    pub fn grant(self, access: Access) -> impl Iterator<Item = bool> {
        let present = Level::ALL.into_iter().filter(move |&level| self.0[level as usize]);
        present.map(move |level| level.grants(access))
    }
}

impl Tree {
    pub fn new() -> Self {
        Self { nodes: vec![Node::default()] }
    }

    pub fn find(&self, mut name: impl Iterator<Item = char>) -> Found {
        let mut found = Found::default();
        let mut node = &self.nodes[0];
        loop {
            for expected in node.label.chars() {
                match name.next() {
                    None => return Found { below: node.levels, ..found },
                    Some(letter) if letter != expected => return found,
                    Some(_) => {}
                }
            }
            found.longest_prefix = node.prefix.or(found.longest_prefix);
            let Some(letter) = name.next() else {
                return Found { exact: node.exact, below: node.levels, ..found };
            };
            match node.slot(letter) {
                Ok(slot) => node = &self.nodes[node.children[slot].1],
                Err(_) => return found,
            }
        }
    }

    /// Each name and scope may be inserted once.
    pub fn insert(&mut self, mut name: &str, scope: Scope, verdict: Verdict) {
        let mut at = 0;
        loop {
            let pairs = self.nodes[at].label.chars().zip(name.chars());
            let shared = pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum();
            self.split(at, shared);
            let fresh = self.nodes.len();
            let node = &mut self.nodes[at];
            node.levels.0[verdict.level as usize] = true;
            let mut rest = name[shared..].chars();
            let Some(letter) = rest.next() else {
                match scope {
                    Scope::Exact => node.exact = Some(verdict),
                    Scope::Prefix => node.prefix = Some(verdict),
                }
                return;
            };
            name = rest.as_str();
            at = match node.slot(letter) {
                Ok(slot) => node.children[slot].1,
                Err(slot) => {
                    node.children.insert(slot, (letter, fresh));
                    self.nodes.push(Node { label: name.to_owned(), ..Node::default() });
                    fresh
                }
            };
        }
    }

    /// Shortens a node's label to `keep` bytes, moving its contents to a child that has the rest.
    fn split(&mut self, at: usize, keep: usize) {
        let fresh = self.nodes.len();
        let node = &mut self.nodes[at];
        let mut rest = node.label[keep..].chars();
        let Some(letter) = rest.next() else { return };
        let label = rest.as_str().to_owned();
        let parent = Node {
            label: node.label[..keep].to_owned(),
            children: vec![(letter, fresh)],
            levels: node.levels,
            ..Node::default()
        };
        let child = Node { label, ..std::mem::replace(node, parent) };
        self.nodes.push(child);
    }
}

impl Node {
    fn slot(&self, letter: char) -> Result<usize, usize> {
        self.children.binary_search_by_key(&letter, |&(branch, _)| branch)
    }
}
