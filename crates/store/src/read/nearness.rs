//! Ordering by estimated round-trip time.

use tribune_model::{NodeName, Selection};

use super::Reader;
use crate::Topic;

impl Reader<'_> {
    /// Nearest first if the selection asks for that; otherwise, and among equals, as they were.
    pub(super) fn sorted<T>(
        &mut self,
        rows: Vec<T>,
        selection: &Selection,
        node_of: impl Fn(&T) -> &str,
    ) -> Vec<T> {
        match &selection.near {
            Some(origin) => self.tiers(rows, origin, node_of).into_iter().flatten().collect(),
            None => rows,
        }
    }

    /// Groups of equally near rows, nearest first. Nodes without a coordinate come last.
    pub(super) fn tiers<T>(
        &mut self,
        rows: Vec<T>,
        origin: &NodeName,
        node_of: impl Fn(&T) -> &str,
    ) -> Vec<Vec<T>> {
        self.rests_on([Topic::Coordinates]);
        let measure = |row| (self.seconds(origin, &NodeName::new(node_of(&row))), row);
        let mut measured: Vec<_> = rows.into_iter().map(measure).collect();
        measured.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let mut tiers: Vec<(f64, Vec<T>)> = Vec::new();
        for (seconds, row) in measured {
            match tiers.last_mut() {
                Some((tier_seconds, tier)) if *tier_seconds == seconds => tier.push(row),
                _ => tiers.push((seconds, vec![row])),
            }
        }
        tiers.into_iter().map(|(_, tier)| tier).collect()
    }

    fn seconds(&self, from: &NodeName, to: &NodeName) -> f64 {
        let coordinates = &self.state.coordinates;
        match (coordinates.get(from), coordinates.get(to)) {
            _ if from == to => 0.0,
            (Some(from), Some(to)) => from.coord.seconds_to(&to.coord),
            _ => f64::INFINITY,
        }
    }
}
