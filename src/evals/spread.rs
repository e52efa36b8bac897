//! Writes contamination down, and passes it on through clusters and lineage.
//!
//! A document is tainted at most twice by a set (once, and once more as a whole member), so the
//! work is linear whatever the order of arrival, and cycles end.

use super::provenance::{children, named_members, parents};
use super::{Scanned, is_dismissed};
use crate::error::Result;
use crate::ids::{DocId, SetId};
use crate::index::{Clusters, Exposure};
use crate::record::Document;
use crate::store::{Finding, MatchKind, Overlap, Taint, View, tables};

/// The document's overlaps with every set, retired ones included.
pub fn overlaps(view: &View, doc: DocId) -> Result<Vec<(SetId, Overlap)>> {
    view.scan::<tables::Overlaps>(&doc).map(|row| row.map(|((_, set), overlap)| (set, overlap))).collect()
}

/// Records what a scan found in `doc`, what it inherits and what its arrival exposed, with all that
/// follows. Doing it again changes nothing. Returns whether `doc` gained or may have an overlap.
pub fn contaminate(
    view: &mut View,
    clusters: &mut Clusters,
    (doc, document): (DocId, &Document),
    mut scanned: Scanned,
    exposures: Vec<Exposure>,
) -> Result<bool> {
    let mut work = Vec::new();
    exposures.into_iter().for_each(|exposure| expose(&mut work, exposure));
    for (parent, _) in parents(view, doc, document)? {
        for (set, overlap) in overlaps(view, parent)? {
            if !is_dismissed(view, parent, set)? {
                work.push((doc, set, inherited(parent, &overlap)));
            }
        }
    }
    for (set, member) in named_members(view, document)? {
        scanned.entry(set).or_default().push(indirect(MatchKind::Lineage, member, None));
    }
    // Last in, first out: what the document holds itself is recorded before what it inherits.
    for (set, findings) in scanned {
        let whole = findings.iter().any(|finding| stands_for_member(finding.kind));
        work.push((doc, set, Overlap { whole, findings }));
    }

    let touched = !work.is_empty();
    spread(view, clusters, work).map(|()| touched)
}

/// Gives a new index the taints of all that stands for a member, and passes them on through its clusters.
pub fn taint_again(view: &mut View) -> Result<()> {
    let (mut clusters, mut work) = (Clusters::default(), Vec::new());
    let whole = view.scan::<tables::Overlaps>(&()).filter(|row| !matches!(row, Ok((_, overlap)) if !overlap.whole));
    let taint = |((via, set), overlap)| Taint { set, member: leading(&overlap).member, via };
    for taint in whole.map(|row| row.map(taint)).collect::<Result<Vec<_>>>()? {
        clusters.taint(view, taint)?.into_iter().for_each(|exposure| expose(&mut work, exposure));
    }
    spread(view, &mut clusters, work)
}

fn spread(view: &mut View, clusters: &mut Clusters, mut work: Vec<(DocId, SetId, Overlap)>) -> Result<()> {
    while let Some((target, set, found)) = work.pop() {
        let known = view.get::<tables::Overlaps>(&(target, set))?;
        let was_dismissed = known.is_some() && is_dismissed(view, target, set)?;
        let mut overlap = known.unwrap_or(Overlap { whole: false, findings: Vec::new() });
        let is_new = overlap.findings.is_empty() || was_dismissed && overturns(view, set, &found, &overlap)?;
        if was_dismissed {
            if !is_new {
                continue;
            }
            view.delete::<tables::Approvals>(&(target, set));
        }
        let becomes_whole = found.whole && !overlap.whole;
        let recorded: hashbrown::HashSet<_> =
            overlap.findings.iter().filter(|f| f.via.is_none()).map(|f| f.member).collect();
        let is_news = |f: &&Finding| !recorded.contains(&f.member) && (f.via.is_none() || is_new || becomes_whole);
        let news: Vec<Finding> = found.findings.iter().filter(is_news).copied().collect();
        if news.is_empty() && !becomes_whole && !is_new {
            continue;
        }
        overlap.whole |= found.whole;
        overlap.findings.extend(news);
        view.put::<tables::Overlaps>(&(target, set), &overlap);
        if is_new && view.was_stored(target) {
            view.put::<tables::LateOverlaps>(&(view.head.commit, target, set), &());
        }
        if is_new || becomes_whole {
            work.extend(children(view, target)?.into_iter().map(|child| (child, set, inherited(target, &overlap))));
        }
        if becomes_whole {
            let taint = Taint { set, member: leading(&found).member, via: target };
            let docs = match clusters.taint(view, taint)? {
                Some(exposure) => exposure.docs,
                None => dismissed_relatives(view, clusters, taint)?,
            };
            expose(&mut work, Exposure { taint, docs });
        }
    }
    Ok(())
}

/// A dismissal covers what was known when it was made: not another member, nor a relative whose match stands.
fn overturns(view: &View, set: SetId, found: &Overlap, dismissed: &Overlap) -> Result<bool> {
    for finding in &found.findings {
        let stands = match finding.via {
            Some(via) => !is_dismissed(view, via, set)?,
            None => dismissed.findings.iter().all(|known| known.member != finding.member),
        };
        if stands {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The cluster of `taint.via`, if the match that first tainted it has been dismissed, and with it the others'.
fn dismissed_relatives(view: &View, clusters: &mut Clusters, taint: Taint) -> Result<Vec<DocId>> {
    let first = clusters.cluster(view, taint.via)?.taints.into_iter().find(|first| first.set == taint.set);
    let has_own_match = || {
        let overlap = view.require::<tables::Overlaps>(&(taint.via, taint.set))?;
        Ok::<_, crate::Error>(overlap.findings.iter().any(|finding| finding.kind != MatchKind::Cluster))
    };
    match first {
        Some(first) if is_dismissed(view, first.via, taint.set)? && has_own_match()? => {
            clusters.members(view, taint.via, usize::MAX)
        }
        _ => Ok(Vec::new()),
    }
}

/// A document derived from a member is taken for a translation or rewrite of it, so its copies leak too.
pub fn stands_for_member(kind: MatchKind) -> bool {
    !matches!(kind, MatchKind::Overlap | MatchKind::Fragment)
}

/// The finding that others inherit.
fn leading(overlap: &Overlap) -> Finding {
    *overlap.findings.iter().find(|finding| stands_for_member(finding.kind)).unwrap_or(&overlap.findings[0])
}

fn indirect(kind: MatchKind, member: u32, via: Option<DocId>) -> Finding {
    Finding { member, kind, score: None, span: None, via }
}

fn inherited(parent: DocId, overlap: &Overlap) -> Overlap {
    Overlap {
        whole: overlap.whole,
        findings: vec![indirect(MatchKind::Lineage, leading(overlap).member, Some(parent))],
    }
}

fn expose(work: &mut Vec<(DocId, SetId, Overlap)>, Exposure { taint, docs }: Exposure) {
    let overlap = Overlap { whole: true, findings: vec![indirect(MatchKind::Cluster, taint.member, Some(taint.via))] };
    work.extend(docs.into_iter().map(|doc| (doc, taint.set, overlap.clone())));
}
