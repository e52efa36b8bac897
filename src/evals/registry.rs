//! The registry of evaluation sets. Adding or retiring one advances the fence in the same commit.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::provenance::{MEMBER_PREFIX, member_name};
use super::{Print, Prints};
use crate::error::{Error, Result};
use crate::ids::{DocId, Fence, SetId};
use crate::record::parse_time;
use crate::store::{EvalSet, MemberExtra, Rule, SetAccess, View, tables};
use crate::text;

/// What is recorded about a set besides its members.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args, IntoParams)]
#[serde(default, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct SetOptions {
    /// Who may learn which member a document matched
    #[arg(long, value_enum, default_value_t)]
    pub access: SetAccess,
    /// How documents are matched
    #[arg(long, value_enum, default_value_t)]
    pub rule: Rule,
    /// When the members were written or published
    #[arg(long, value_name = "TIME")]
    pub source_time: Option<String>,
    /// When the set was fixed as a holdout [default: now]
    #[arg(long, value_name = "TIME")]
    pub freeze_time: Option<String>,
    /// The terms of its use, for the record [default: evaluation-only]
    #[arg(long, value_name = "TEXT")]
    pub usage_policy: Option<String>,
}

/// Every version of a set, oldest first. `NAME@2` names one version.
pub fn versions(view: &View, name: &str) -> Result<Vec<(SetId, EvalSet)>> {
    let mut sets = view.all::<tables::Sets>()?;
    sets.retain(|(_, set)| set.name == name || set.label() == name);
    if sets.is_empty() { Err(Error::not_found("evaluation set", name)) } else { Ok(sets) }
}

/// The sets that are not retired.
pub fn active_sets(view: &View) -> Result<BTreeMap<SetId, EvalSet>> {
    Ok(view.all::<tables::Sets>()?.into_iter().filter(|(_, set)| set.retired_at.is_none()).collect())
}

/// Registers a version and starts its scan. If an active version has these members, returns that and `false`.
pub fn add(view: &mut View, name: &str, options: &SetOptions, prints: &Prints) -> Result<(EvalSet, bool)> {
    let time = |text: &Option<String>| {
        let second = text.as_deref().map(|text| parse_time(text, None)).transpose().map_err(Error::Invalid)?;
        Ok::<_, Error>(second.and_then(|second| Timestamp::from_second(second).ok()))
    };
    let sets = view.all::<tables::Sets>()?;
    let earlier = || sets.iter().map(|(_, set)| set).filter(|set| set.name == name);
    let is_active = |set: &EvalSet| set.retired_at.is_none() && set.normalizer == text::digest();
    if let Some(same) = earlier().find(|set| is_active(set) && set.digest == prints.digest && set.rule == options.rule)
    {
        if same.access == SetAccess::Public && options.access == SetAccess::Hidden {
            let advice = "give --access public, or retire it and add it again to hide it";
            return Err(Error::Conflict(format!("'{name}' is registered as public; {advice}")));
        }
        return Ok((same.clone(), false));
    }

    advance_fence(view);
    scan_again(view);
    // Fingerprints from another normaliser match nothing, and this version takes their place.
    for (id, set) in sets.iter().filter(|(_, set)| set.name == name && set.retired_at.is_none() && !is_active(set)) {
        view.put::<tables::Sets>(id, &EvalSet { retired_at: Some(view.head.fence), ..set.clone() });
    }
    let id = SetId(sets.len() as u32);
    let set = EvalSet {
        name: name.into(),
        version: earlier().count() as u32 + 1,
        members: prints.members.len() as u32,
        digest: prints.digest.clone(),
        normalizer: text::digest(),
        rule: options.rule,
        access: options.access,
        usage_policy: options.usage_policy.clone().unwrap_or_else(|| "evaluation-only".into()),
        source_time: time(&options.source_time)?,
        freeze_time: time(&options.freeze_time)?.unwrap_or_else(crate::now),
        fence_sequence: view.head.fence,
        retired_at: None,
    };
    put_set(view, id, &set, &prints.members);
    Ok((set, true))
}

pub(super) fn put_set(view: &mut View, id: SetId, set: &EvalSet, members: &[Print]) {
    // A member's first exact texts are its question, with and without its wrapper and choices.
    const IDENTIFYING_TEXTS: usize = 3;
    view.put::<tables::Sets>(&id, set);
    for (Print { member, extra, likenesses }, number) in members.iter().zip(0..) {
        view.put::<tables::Fingerprints>(&(id, number), member);
        if *extra != MemberExtra::default() {
            view.put::<tables::MemberExtras>(&(id, number), extra);
        }
        if !likenesses.is_empty() {
            view.put::<tables::Likenesses>(&(id, number), likenesses);
        }
        let name = member_name(&format!("{MEMBER_PREFIX}{}/{}", set.name, member.id));
        for name in member.exact.iter().take(IDENTIFYING_TEXTS).map(|&(hash, _)| hash).chain([name]) {
            view.put::<tables::MemberNames>(&(name, id), &number);
        }
    }
}

/// Stops protecting a set. Its overlaps stay, so the models that it froze stay frozen.
pub fn retire(view: &mut View, name: &str) -> Result<Vec<EvalSet>> {
    let mut sets = versions(view, name)?;
    if sets.iter().any(|(_, set)| set.retired_at.is_none()) {
        advance_fence(view);
        for (id, set) in sets.iter_mut().filter(|(_, set)| set.retired_at.is_none()) {
            set.retired_at = Some(view.head.fence);
            view.put::<tables::Sets>(id, set);
        }
        // A run that another set shared with this one is evidence now.
        if active_sets(view)?.is_empty() { view.head.note_if_scanned() } else { scan_again(view) }
    }
    Ok(sets.into_iter().map(|(_, set)| set).collect())
}

fn advance_fence(view: &mut View) {
    view.head.fence = Fence(view.head.fence.0 + 1);
}

fn scan_again(view: &mut View) {
    view.head.scan = Some(DocId(0)..DocId(view.head.documents));
    view.head.note_if_scanned();
}
