//! All that is known about a stored document, without its text.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Engine;
use super::admit::unknown_because;
use super::verdict::{Contamination, Match, Matches};
use crate::error::{Error, Result, unless_damaged};
use crate::index::{Clusters, similarity};
use crate::profile::Profile;
use crate::record::{FieldReport, with_layout};
use crate::store::Role;

/// A large cluster is shown by this many of its documents.
const MOST_RELATIVES: usize = 20;
const MOST_NAMESAKES: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub id: String,
    pub key: String,
    pub source: String,
    pub profile: Profile,
    pub raw_digest: String,
    pub canonical_hash: String,
    pub tokens: u32,
    /// Which of its fields are compared.
    pub fields: FieldReport,
    pub license: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub timestamp: Option<Timestamp>,
    pub duplicate_cluster_id: String,
    pub duplicate_cluster_size: u32,
    /// Others in its cluster, the closest first. Those that it matched on arrival are always among them.
    pub relatives: Vec<Relative>,
    pub contamination: Contamination,
    pub reason: Option<String>,
    pub matches: Vec<Match>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Relative {
    pub id: String,
    pub key: String,
    pub relation: Closeness,
    /// Under the explained document's profile.
    pub jaccard: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Closeness {
    Exact,
    /// At or above the threshold. Both may be kept all the same.
    Near,
    /// They have the same prompt.
    Prompt,
    /// They have the same URL.
    Url,
    /// In the cluster through other documents, or under another profile.
    Indirect,
}

impl Explanation {
    /// A guess at a hidden member's answer could be tested against any digest, or against its relatives.
    fn without_digests(self) -> Self {
        Self {
            key: String::new(),
            raw_digest: String::new(),
            canonical_hash: String::new(),
            tokens: 0,
            duplicate_cluster_id: String::new(),
            duplicate_cluster_size: 0,
            relatives: Vec::new(),
            ..self
        }
    }
}

impl Engine {
    /// Explains the document with this key, or each that has this id.
    pub(crate) fn explain(&self, role: Role, name: &str) -> Result<Vec<Explanation>> {
        let view = self.view()?;
        let sketcher = &self.crew.core.sketcher(&view)?;
        let (matcher, mut clusters, mut explanations) =
            (self.crew.core.matcher(&view)?, Clusters::default(), Vec::new());
        for (doc, row) in view.named(name)?.into_iter().filter(|(_, row)| row.tombstone.is_none()).take(MOST_NAMESAKES)
        {
            let mut fields = FieldReport::default();
            if let Some(record) =
                unless_damaged(view.envelope(doc, &row).and_then(|envelope| Ok(envelope.fill(&view.text(&row)?))))?
            {
                with_layout(&row.document, &record, |layout| fields.note(layout)).unwrap_or_default();
            }
            let (document, placement, cluster) = (row.document, view.placement(doc)?, clusters.cluster(&view, doc)?);
            let mut others = clusters.members(&view, doc, MOST_RELATIVES + 1)?;
            others.extend(placement.edges.iter().map(|edge| edge.to).chain(placement.group));
            others.retain(|&other| other != doc && !view.is_deleted(other));
            others.sort_unstable();
            others.dedup();
            let mut relatives = Vec::new();
            for (&other, jaccard) in others.iter().zip(similarity(&view, sketcher, doc, &others)?) {
                let (own, theirs) = (placement.content, view.placement(other)?.content);
                let relation = if own.canonical == theirs.canonical {
                    Closeness::Exact
                } else if jaccard >= sketcher.threshold(sketcher.measure_of(document.treatment)) {
                    Closeness::Near
                } else if own.prompt.is_some() && own.prompt == theirs.prompt {
                    Closeness::Prompt
                } else if own.url.is_some() && own.url == theirs.url {
                    Closeness::Url
                } else {
                    Closeness::Indirect
                };
                let other = view.document(other)?.document;
                relatives.push(Relative { id: other.id, key: other.key.to_string(), relation, jaccard });
            }
            relatives.sort_by(|a, b| a.relation.cmp(&b.relation).then(b.jaccard.total_cmp(&a.jaccard)));
            let matches = Matches::of(&view, &matcher, doc, role)?;
            let (contamination, reason) =
                matches.judge(|| unknown_because(&view, &matcher, &mut clusters, doc, &document, true))?;
            let is_hidden = matches.has_hidden();
            let explanation = Explanation {
                id: document.id,
                key: document.key.to_string(),
                source: document.source,
                profile: document.treatment.profile,
                raw_digest: hex::encode(document.raw_digest),
                canonical_hash: placement.content.canonical.to_string(),
                tokens: placement.content.tokens,
                fields,
                license: document.license,
                timestamp: document.timestamp.and_then(|second| Timestamp::from_second(second).ok()),
                duplicate_cluster_id: cluster.id.to_string(),
                duplicate_cluster_size: cluster.living,
                relatives,
                contamination,
                reason,
                matches: matches.shown,
            };
            explanations.push(if is_hidden { explanation.without_digests() } else { explanation });
        }
        if explanations.is_empty() {
            Err(Error::not_found("document with the id or key", name))
        } else {
            Ok(explanations)
        }
    }
}
