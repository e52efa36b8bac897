//! What dedupd answers about a record.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::Result;
use crate::evals::{self, Matcher};
use crate::ids::{DocId, Fence};
use crate::record::FieldReport;
use crate::store::{Finding, MatchKind, Relation, Role, SetAccess, View};

/// The answer about one record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    /// Its own, or else its input's name and its row.
    pub id: String,
    /// A digest of its source, id and bytes, which names it where ids repeat.
    pub key: String,
    /// Null when a check failed or timed out, and below admin when the record hits a hidden set.
    pub duplicate: Option<Duplicate>,
    /// The id of the document that it is an exact or near duplicate of.
    pub duplicate_of: Option<String>,
    /// That document's key.
    pub duplicate_of_key: Option<String>,
    /// For an `unchanged` record, its `duplicate` when it was stored. The fields around this one are from then too.
    pub was: Option<Duplicate>,
    /// For a record that is no duplicate, the id of the closest document that it must share a split with.
    pub related_to: Option<String>,
    /// That document's key.
    pub related_to_key: Option<String>,
    /// How it is related to that document.
    pub relation: Option<Relation>,
    /// With the document that it names. It is exact, not estimated, and null if they were not compared by it.
    pub jaccard: Option<f64>,
    /// Whether it holds any of an evaluation set.
    pub contamination: Contamination,
    /// Why contamination is `unknown`.
    pub reason: Option<String>,
    /// What makes it contaminated. Only an admin gets those of hidden sets, so it may be empty all the same.
    pub matches: Vec<Match>,
    /// The state of the registry that it was checked against.
    pub fence: Fence,
    /// The name of the policy that it was judged by.
    pub policy: String,
}

/// How a record relates to the documents stored before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Duplicate {
    /// It is no duplicate, though it may have a relative.
    None,
    /// Another page has the same normalised text, or another example the same fields.
    Exact,
    /// Another is at least as similar as the threshold, and this one may be dropped in its favour.
    Near,
    /// This very record is stored already.
    Unchanged,
    /// It has no content.
    Empty,
}

/// Whether a record holds any of an evaluation set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Contamination {
    /// It was checked against every active set, and holds none.
    Clean,
    /// It has a match.
    Contaminated,
    /// It could not be fully checked, and must not be taken for clean.
    Unknown,
}

/// One member that a record holds, or is tied to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Match {
    /// The set's name.
    pub eval: String,
    /// The set's version.
    pub version: u32,
    /// The member's id.
    pub member: Option<String>,
    /// How it was found.
    pub kind: MatchKind,
    /// The share of the member's question, choices or answer that was found.
    pub score: Option<f64>,
    /// Start and end, in characters of the text. Null if the match is in another field, or inherited.
    pub span: Option<[u32; 2]>,
    /// The id of the document that it is inherited from.
    pub via: Option<String>,
}

/// A record that was refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Rejection {
    /// The file or stream that it came from.
    pub input: String,
    /// The line of JSON Lines, or the record's number in any other format.
    pub row: u64,
    /// What is wrong with it. It never quotes the text.
    pub reason: String,
    /// The record itself, if that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,
}

/// What became of one record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reply {
    /// It was read and judged.
    Verdict(Verdict),
    /// It could not be read, and is not stored.
    Rejected(Rejection),
}

/// What became of the records of one chunk.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Outcome {
    /// The counts of them all.
    pub tally: Tally,
    /// In order: every rejection, and the verdicts if they were asked for.
    pub replies: Vec<Reply>,
    /// Which of their fields were compared.
    pub fields: FieldReport,
}

/// Counts of records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Tally {
    /// All of them. The next six counts add up to this, but for verdicts whose `duplicate` is null.
    pub read: u64,
    /// Those without a duplicate.
    pub new: u64,
    /// Exact duplicates.
    pub exact: u64,
    /// Near duplicates.
    pub near: u64,
    /// Those that were stored already.
    pub unchanged: u64,
    /// Those without any text.
    pub empty: u64,
    /// Those that could not be read.
    pub rejected: u64,
    /// Those of the new ones that share a cluster with an earlier document.
    pub related: u64,
    /// Those of the related ones that give another reply or label to an earlier example's prompt.
    pub conflicting: u64,
    /// Those that hold some of an evaluation set.
    pub contaminated: u64,
    /// Those that could not be fully checked.
    pub unknown: u64,
}

/// A document's recorded overlaps with the active sets, as one caller may see them.
#[derive(Default)]
pub(super) struct Matches {
    pub shown: Vec<Match>,
    /// If it hits a set that is hidden from the caller: whether it holds a member of one verbatim.
    pub hidden_is_verbatim: Option<bool>,
}

impl Matches {
    pub fn of(view: &View, matcher: &Matcher, doc: DocId, role: Role) -> Result<Self> {
        let mut matches = Self::default();
        for (id, mut overlap) in evals::overlaps(view, doc)? {
            let Some((set, members)) = matcher.set(id) else { continue };
            if evals::is_dismissed(view, doc, id)? {
                continue;
            }
            if role != Role::Admin && set.access == SetAccess::Hidden {
                *matches.hidden_is_verbatim.get_or_insert(false) |= overlap.findings.iter().any(Finding::is_verbatim);
                continue;
            }
            overlap.findings.sort_by_key(|finding| (finding.kind, finding.member));
            for finding in overlap.findings {
                matches.shown.push(Match {
                    eval: set.name.clone(),
                    version: set.version,
                    member: Some(members[finding.member as usize].clone()),
                    kind: finding.kind,
                    score: finding.score.map(|score| (f64::from(score) * 1000.0).round() / 1000.0),
                    span: finding.span,
                    via: finding.via.map(|via| view.document(via)).transpose()?.map(|row| row.document.id),
                });
            }
        }
        Ok(matches)
    }

    pub fn has_hidden(&self) -> bool {
        self.hidden_is_verbatim.is_some()
    }

    /// `unknown` gives the reason why a document without matches cannot be called clean.
    pub fn judge(&self, unknown: impl FnOnce() -> Result<Option<String>>) -> Result<(Contamination, Option<String>)> {
        if self.has_hidden() || !self.shown.is_empty() {
            return Ok((Contamination::Contaminated, None));
        }
        unknown().map(|reason| (if reason.is_some() { Contamination::Unknown } else { Contamination::Clean }, reason))
    }
}

impl Outcome {
    pub(super) fn reject(&mut self, rejection: Rejection) {
        self.tally.read += 1;
        self.tally.rejected += 1;
        self.replies.push(Reply::Rejected(rejection));
    }
}

impl Tally {
    /// The records that were checked and found clean.
    pub fn clean(&self) -> u64 {
        self.read - self.rejected - self.contaminated - self.unknown
    }

    pub(super) fn count(&mut self, duplicate: Option<Duplicate>, contamination: Contamination) {
        self.read += 1;
        self.contaminated += u64::from(contamination == Contamination::Contaminated);
        self.unknown += u64::from(contamination == Contamination::Unknown);
        match duplicate {
            Some(Duplicate::None) => self.new += 1,
            Some(Duplicate::Exact) => self.exact += 1,
            Some(Duplicate::Near) => self.near += 1,
            Some(Duplicate::Unchanged) => self.unchanged += 1,
            Some(Duplicate::Empty) => self.empty += 1,
            None => {}
        }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        let Self { read, new, exact, near, unchanged, empty, rejected, related, conflicting, contaminated, unknown } =
            self;
        *related += more.related;
        *conflicting += more.conflicting;
        (*read, *new, *exact) = (*read + more.read, *new + more.new, *exact + more.exact);
        (*near, *unchanged, *empty) = (*near + more.near, *unchanged + more.unchanged, *empty + more.empty);
        (*rejected, *contaminated, *unknown) =
            (*rejected + more.rejected, *contaminated + more.contaminated, *unknown + more.unknown);
    }
}
