//! The gate: which snapshot is active, who may train on it, and which models a leak reaches.
//!
//! Every function here that decides runs inside the one writer, on the view that it commits. So a
//! decision sees every fence advance before it, and none can slip in between.

mod hits;
mod impact;
mod models;
mod permits;
mod standing;
mod tokens;

pub use hits::HiddenHits;
pub use impact::{AffectedSnapshot, DatedLeak, Impact, dated_leaks, impact};
pub use models::{Model, NewModel, add_model, model, models, trained_on};
pub use permits::{PermitRequest, activate, check_permit, request_permit, rollback, void_grants};
pub use standing::Dismissal;
pub use tokens::{Caller, IssuedToken, NewToken, authenticate, create_token, revoke_token};

use crate::error::{Error, Result};
use crate::store::{Decision, View, tables};

/// Who asked, for which action, on what.
pub type Entry = (String, &'static str, String);

/// Runs a decision and logs it in the same commit. A denial changes nothing but the log.
pub fn decide<T>(view: &mut View, entry: Entry, decision: impl FnOnce(&mut View) -> Result<T>) -> Result<Result<T>> {
    match decision(view) {
        Ok(granted) => {
            log(view, entry, None);
            Ok(Ok(granted))
        }
        Err(Error::Denied(reason)) => {
            view.discard();
            log(view, entry, Some(reason.clone()));
            Ok(Err(Error::Denied(reason)))
        }
        Err(error) => Err(error),
    }
}

/// Logs this commit's decision. It has a `reason` if it is a denial.
pub fn log(view: &mut View, (who, action, subject): Entry, reason: Option<String>) {
    let (commit, fence, granted) = (view.head.commit, view.head.fence, reason.is_none());
    tracing::info!(%commit, %fence, who, action, granted, "gate decision");
    view.put::<tables::Decisions>(
        &commit,
        &Decision { commit, at: crate::now(), who, action: action.into(), subject, granted, reason, fence },
    );
}

/// Hex digits from the operating system's generator.
pub fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| Error::Storage(format!("no random numbers: {error}")))?;
    Ok(hex::encode(bytes))
}
