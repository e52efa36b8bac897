//! The similarity that `--threshold` gives.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

const STEPS: f64 = 10_000.0;
const RANGE: &str = "a threshold is a Jaccard similarity from 0.1 to 1, such as 0.8";

/// A Jaccard similarity from 0.1 to 1, to four decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Threshold(u16);

impl TryFrom<f64> for Threshold {
    type Error = &'static str;

    fn try_from(similarity: f64) -> Result<Self, Self::Error> {
        if (0.1..=1.0).contains(&similarity) { Ok(Self((similarity * STEPS).round() as u16)) } else { Err(RANGE) }
    }
}

impl From<Threshold> for f64 {
    fn from(threshold: Threshold) -> Self {
        Self::from(threshold.0) / STEPS
    }
}

impl FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<f64>().map_err(|_| RANGE)?.try_into()
    }
}
