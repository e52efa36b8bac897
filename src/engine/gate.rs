//! The gate's decisions, each of which is one commit of the writer.

use super::Engine;
use crate::error::Result;
use crate::gate::{self, Caller, IssuedToken, Model, NewModel, NewToken, PermitRequest};
use crate::ids::Commit;
use crate::store::{Decision, Permit, Token, View, tables};

impl Engine {
    /// Makes a decision about `subject` in the writer, and logs it whichever way it goes.
    pub(super) fn decide<T: Send + 'static>(
        &self,
        caller: &Caller,
        action: &'static str,
        subject: &str,
        decision: impl FnOnce(&mut View, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (entry, subject) = ((caller.name.clone(), action, subject.to_owned()), subject.to_owned());
        self.crew.writer.change(move |view| gate::decide(view, entry, |view| decision(view, &subject)))?
    }

    /// Denied if no snapshot is active, or the one that the permit would be for is stale.
    pub(crate) fn request_permit(&self, caller: &Caller, request: PermitRequest) -> Result<Permit> {
        let subject = format!("{} {:?}", request.run, request.kind).to_lowercase();
        self.decide(caller, "permit request", &subject, |view, _| gate::request_permit(view, request))
    }

    /// Returns the permit if it still holds, and is denied otherwise.
    pub(crate) fn check_permit(&self, caller: &Caller, permit: &str) -> Result<Permit> {
        self.decide(caller, "permit check", permit, |view, permit| gate::check_permit(view, permit))
    }

    /// Records a model with every snapshot that its run and its ancestors used.
    pub(crate) fn add_model(&self, caller: &Caller, model: NewModel) -> Result<Model> {
        let name = model.name.clone();
        self.decide(caller, "model add", &name, |view, _| gate::add_model(view, model))?;
        self.model(&name)
    }

    /// A model, and the sets on which its scores are void or unknown.
    pub(crate) fn model(&self, name: &str) -> Result<Model> {
        gate::model(&self.view()?, name)
    }

    /// Every model, in order of name.
    pub(crate) fn models(&self) -> Result<Vec<Model>> {
        gate::models(&self.view()?)
    }

    /// The gate's decisions after a commit, oldest first.
    pub(crate) fn decisions(&self, after: Commit, mut each: impl FnMut(Decision) -> Result<()>) -> Result<()> {
        self.view()?.scan_from::<tables::Decisions>(&Commit(after.0.saturating_add(1))).try_for_each(|row| each(row?.1))
    }

    /// The secret is in the result and nowhere else.
    pub(crate) fn create_token(&self, caller: &Caller, token: NewToken) -> Result<IssuedToken> {
        let subject = format!("{} {:?}", token.name.as_deref().unwrap_or_default(), token.role).trim().to_lowercase();
        self.decide(caller, "token create", &subject, |view, _| gate::create_token(view, token))
    }

    /// Stops new requests with this token.
    pub(crate) fn revoke_token(&self, caller: &Caller, name: &str) -> Result<Token> {
        self.decide(caller, "token revoke", name, gate::revoke_token)
    }

    /// Every token's name and role, in order of name.
    pub(crate) fn tokens(&self) -> Result<Vec<Token>> {
        let mut tokens: Vec<_> = self.view()?.all::<tables::Tokens>()?.into_iter().map(|(_, token)| token).collect();
        tokens.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tokens)
    }

    /// Whose token this is, if it is one.
    pub(crate) fn authenticate(&self, secret: &str) -> Result<Option<Caller>> {
        gate::authenticate(&self.view()?, secret)
    }
}
