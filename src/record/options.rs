//! The flags that say how records are read.

use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::html::PageText;
use super::selection::Selection;
use super::time::DateOrder;
use crate::ids::ShortHash;
use crate::profile::{Profile, Threshold};

/// How to read the records of one input. A value given here wins over the record's own.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args, IntoParams)]
#[serde(default, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
#[command(next_help_heading = "Reading records")]
pub struct RecordOptions {
    /// Read each record as a page with this field for its text; repeat to join several. Nested fields are written a.b
    #[arg(long, value_name = "FIELD")]
    pub text_field: Vec<String>,
    /// Compare this field alone: a name, a path such as messages[0].content, or the role prompt or reply; repeat for more
    #[arg(long, value_name = "FIELD")]
    pub compare: Vec<String>,
    /// Do not compare this field, or the role system; repeat for more. It is still stored, scanned and exported
    #[arg(long, value_name = "FIELD")]
    pub ignore_field: Vec<String>,
    /// Drop near duplicates from this Jaccard similarity up, from 0.1 to 1 [default: the policy's for pages; never for examples]
    #[arg(long, value_name = "T")]
    #[param(value_type = Option<f64>, minimum = 0.1, maximum = 1.0)]
    pub threshold: Option<Threshold>,
    /// The field that holds the id
    #[arg(long, value_name = "FIELD")]
    pub id_field: Option<String>,
    /// The field that holds the time
    #[arg(long, value_name = "FIELD")]
    pub time_field: Option<String>,
    /// The source of every record
    #[arg(long)]
    pub source: Option<String>,
    /// The licence of every record
    #[arg(long)]
    pub license: Option<String>,
    /// The time of every record
    #[arg(long, value_name = "TIME")]
    pub timestamp: Option<String>,
    /// The profile of every record
    #[arg(long)]
    pub profile: Option<Profile>,
    /// How to read a date such as 01/02/2024
    #[arg(long, value_name = "ORDER")]
    pub date_order: Option<DateOrder>,
    /// How much of an HTML page becomes its text [default: main]
    #[arg(long, value_name = "PART")]
    #[param(inline)]
    pub page_text: Option<PageText>,
}

impl RecordOptions {
    pub(crate) fn selection(&self) -> Selection {
        Selection { text: self.text_field.clone(), compare: self.compare.clone(), ignored: self.ignore_field.clone() }
    }

    /// Options with one digest read a record in the same way.
    pub(crate) fn digest(&self) -> ShortHash {
        let mut bytes = smallvec::SmallVec::<[u8; 64]>::new();
        bytes = postcard::to_extend(self, bytes).expect("options hold nothing that postcard refuses");
        ShortHash::of(&bytes)
    }
}
