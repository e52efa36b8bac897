//! The active snapshot, and permits to train on it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::random_hex;
use crate::error::{Error, Result, check_name};
use crate::snapshot::{find, objection, require_usable};
use crate::store::{Permit, PermitKind, View, tables};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct PermitRequest {
    /// The training run's name
    #[arg(long)]
    pub run: String,
    /// What the run is about to do
    #[arg(long)]
    pub kind: PermitKind,
}

pub fn activate(view: &mut View, name: &str) -> Result<()> {
    const REMEMBERED: usize = 32;
    if require_usable(view, name)?.is_shadow {
        let advice = "promote its policy, and freeze a new snapshot";
        return Err(Error::Denied(format!("snapshot '{name}' is a shadow's, and can never be activated; {advice}")));
    }
    let activations = &mut view.head.activations;
    activations.retain(|earlier| earlier != name);
    activations.push(name.into());
    activations.drain(..activations.len().saturating_sub(REMEMBERED));
    Ok(())
}

/// Goes back to the latest snapshot that was active before and still satisfies the fence.
pub fn rollback(view: &mut View) -> Result<String> {
    let mut first_objection = None;
    view.head.activations.pop();
    while let Some(name) = view.head.activations.last().cloned() {
        let Some(objection) = objection(view, &name, &find(view, &name)?)? else { return Ok(name) };
        first_objection.get_or_insert(objection);
        view.head.activations.pop();
    }
    let cause = first_objection.unwrap_or_else(|| "no snapshot was active before this one".into());
    Err(Error::Denied(format!("there is nothing to roll back to: {cause}")))
}

pub fn request_permit(view: &mut View, PermitRequest { run, kind }: PermitRequest) -> Result<Permit> {
    check_name("run", &run)?;
    let mut used = view.get::<tables::Runs>(&run)?.unwrap_or_default();
    require_promotable(view, kind, &used)?;
    // A run outlasts the nightly activations, and goes on with the snapshot that it trains on.
    let snapshot = match (used.last(), view.head.activations.last()) {
        (Some(own), Some(_)) if kind != PermitKind::Train && objection(view, own, &find(view, own)?)?.is_none() => {
            own.clone()
        }
        (_, Some(active)) => active.clone(),
        (_, None) => return Err(Error::Denied("no snapshot is active; run `dedupd snapshot activate NAME`".into())),
    };
    let fence = require_usable(view, &snapshot)?.fence;
    used.retain(|name| *name != snapshot);
    used.push(snapshot.clone());
    view.put::<tables::Runs>(&run, &used);
    let permit = Permit {
        permit: format!("permit-{}", random_hex::<12>()?),
        run,
        kind,
        snapshot,
        fence,
        commit: view.head.commit,
    };
    view.put::<tables::Permits>(&permit.permit, &permit);
    Ok(permit)
}

/// A clean snapshot tonight says nothing for a model that was also trained on a stale one.
pub(super) fn require_promotable<'a>(
    view: &View,
    kind: PermitKind,
    used: impl IntoIterator<Item = &'a String>,
) -> Result<()> {
    used.into_iter().filter(|_| kind == PermitKind::Promote).try_for_each(|name| require_usable(view, name).map(drop))
}

pub(super) fn find_permit(view: &View, permit: &str) -> Result<Permit> {
    view.get::<tables::Permits>(&permit.into())?.ok_or_else(|| Error::not_found("permit", permit))
}

/// A permit from before a fence advance never works again, even if its snapshot is recertified.
pub fn check_permit(view: &View, permit: &str) -> Result<Permit> {
    let permit = find_permit(view, permit)?;
    if permit.commit < view.head.restored {
        return Err(Error::Denied("the permit is from before the store was restored; request a new one".into()));
    }
    require_usable(view, &permit.snapshot)?;
    require_promotable(view, permit.kind, &view.require::<tables::Runs>(&permit.run)?)?;
    if permit.fence < view.head.fence {
        let (then, now) = (permit.fence, view.head.fence);
        return Err(Error::Denied(format!(
            "the permit was granted at fence {then}, and the fence is now {now}; request a new one"
        )));
    }
    Ok(permit)
}

/// A backup does not know what was revoked or registered after it, so nothing that it had granted stands.
pub fn void_grants(view: &mut View) -> Result<()> {
    view.head.restored = view.head.commit;
    view.head.activations.clear();
    view.clear::<tables::Tokens>(&());
    Ok(())
}
