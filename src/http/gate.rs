//! Routes of permits, models, tokens and the gate's log.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Shared;
use super::extract::{Asked, Named, Posted, blocking};
use super::problem::{Answer, Problem};
use super::stream::Listing;
use crate::engine::Engine;
use crate::gate::{Caller, IssuedToken, Model, NewModel, NewToken, PermitRequest};
use crate::ids::Commit;
use crate::store::{Decision, Permit, Token};

pub fn routes() -> OpenApiRouter<Arc<Engine>> {
    let permits =
        [routes!(request_permit), routes!(check_permit), routes!(add_model, list_models), routes!(show_model)];
    let others = [routes!(decisions), routes!(create_token, list_tokens), routes!(revoke_token)];
    permits.into_iter().chain(others).fold(OpenApiRouter::new(), OpenApiRouter::routes)
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct After {
    /// Leave out the decisions up to this commit.
    after: u64,
}

/// Grants a permit, unless the snapshot that it would be for is stale.
#[utoipa::path(post, path = "/v1/permits", security(("token" = ["builder"])), request_body = PermitRequest, responses((status = 200, body = Permit)))]
async fn request_permit(
    State(engine): Shared,
    caller: Extension<Caller>,
    Posted(request): Posted<PermitRequest>,
) -> Answer<Permit> {
    blocking(move || engine.request_permit(&caller, request)).await
}

/// Answers with the permit if it still holds, and with 409 if it does not.
#[utoipa::path(
    post, path = "/v1/permits/{permit}/check", security(("token" = ["builder"])), params(("permit" = String, Path)),
    responses((status = 200, body = Permit))
)]
async fn check_permit(State(engine): Shared, caller: Extension<Caller>, Named([permit]): Named<1>) -> Answer<Permit> {
    blocking(move || engine.check_permit(&caller, &permit)).await
}

/// Records a model with its permit or snapshots, and its parents.
#[utoipa::path(post, path = "/v1/models", security(("token" = ["builder"])), request_body = NewModel, responses((status = 200, body = Model)))]
async fn add_model(State(engine): Shared, caller: Extension<Caller>, Posted(model): Posted<NewModel>) -> Answer<Model> {
    blocking(move || engine.add_model(&caller, model)).await
}

/// Every model, with the sets on which its scores are void.
#[utoipa::path(get, path = "/v1/models", security(("token" = ["query"])), responses((status = 200, body = Vec<Model>)))]
async fn list_models(State(engine): Shared) -> Answer<Vec<Model>> {
    blocking(move || engine.models()).await
}

/// A model's snapshots, and the sets on which its scores are void.
#[utoipa::path(get, path = "/v1/models/{name}", security(("token" = ["query"])), params(("name" = String, Path)), responses((status = 200, body = Model)))]
async fn show_model(State(engine): Shared, Named([name]): Named<1>) -> Answer<Model> {
    blocking(move || engine.model(&name)).await
}

/// Every decision of the gate, oldest first, one a line.
#[utoipa::path(
    get, path = "/v1/decisions", security(("token" = ["admin"])), params(After),
    responses((status = 200, body = Decision, content_type = "application/x-ndjson"))
)]
async fn decisions(State(engine): Shared, Asked(After { after }): Asked<After>) -> Result<Response, Problem> {
    Listing::answer(move |listing| engine.decisions(Commit(after), |decision| listing.value(&decision))).await
}

/// Makes a token. Its secret is in this reply and nowhere else.
#[utoipa::path(post, path = "/v1/tokens", security(("token" = ["admin"])), request_body = NewToken, responses((status = 200, body = IssuedToken)))]
async fn create_token(
    State(engine): Shared,
    caller: Extension<Caller>,
    Posted(token): Posted<NewToken>,
) -> Answer<IssuedToken> {
    blocking(move || engine.create_token(&caller, token)).await
}

/// Every token's name and role.
#[utoipa::path(get, path = "/v1/tokens", security(("token" = ["admin"])), responses((status = 200, body = Vec<Token>)))]
async fn list_tokens(State(engine): Shared) -> Answer<Vec<Token>> {
    blocking(move || engine.tokens()).await
}

/// Revokes a token by its name.
#[utoipa::path(delete, path = "/v1/tokens/{name}", security(("token" = ["admin"])), params(("name" = String, Path)), responses((status = 200, body = Token)))]
async fn revoke_token(State(engine): Shared, caller: Extension<Caller>, Named([name]): Named<1>) -> Answer<Token> {
    blocking(move || engine.revoke_token(&caller, &name)).await
}
