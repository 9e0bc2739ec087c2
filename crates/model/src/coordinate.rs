//! Vivaldi network coordinates, from which round-trip times are estimated.

use serde::{Deserialize, Serialize};

use crate::DefaultTenant;

pub const COORDINATE_DIMENSIONS: usize = 8;

/// All in seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Coordinate {
    pub vec: Vec<f64>,
    pub error: f64,
    pub adjustment: f64,
    pub height: f64,
}

impl Coordinate {
    /// Where a node stands before it has measured anything.
    pub fn origin() -> Self {
        Self { vec: vec![0.0; COORDINATE_DIMENSIONS], error: 1.5, adjustment: 0.0, height: 1e-5 }
    }

    pub fn is_valid(&self) -> bool {
        self.vec.len() == COORDINATE_DIMENSIONS
            && self
                .vec
                .iter()
                .chain([&self.error, &self.adjustment, &self.height])
                .all(|x| x.is_finite())
    }

    pub fn seconds_to(&self, other: &Self) -> f64 {
        let squares: f64 = self.vec.iter().zip(&other.vec).map(|(a, b)| (a - b).powi(2)).sum();
        let raw = squares.sqrt() + self.height + other.height;
        let adjusted = raw + self.adjustment + other.adjustment;
        if adjusted > 0.0 { adjusted } else { raw }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct NodeCoordinate {
    pub node: String,
    pub segment: String,
    #[serde(skip_serializing)]
    pub partition: DefaultTenant,
    pub coord: Coordinate,
}
