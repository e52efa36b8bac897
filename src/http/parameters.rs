//! Refuses a query parameter that its route does not have. A misspelt `source` would otherwise be lost in silence.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use utoipa::openapi::OpenApi;

use super::extract::{Route, operations, route_of};
use super::problem::Problem;

/// The names of each route's query parameters.
pub struct Parameters(HashMap<Route, Vec<String>>);

impl Parameters {
    pub fn of(api: &OpenApi) -> Arc<Self> {
        let names = operations(api).map(|(route, operation)| {
            let described = serde_json::json!(operation.parameters);
            let in_query = described.as_array().into_iter().flatten().filter(|parameter| parameter["in"] == "query");
            (route, in_query.filter_map(|parameter| Some(parameter["name"].as_str()?.into())).collect())
        });
        Arc::new(Self(names.collect()))
    }
}

pub async fn check(State(all): State<Arc<Parameters>>, request: Request, next: Next) -> Result<Response, Problem> {
    if let Some(query) = request.uri().query()
        && let Some(known) = route_of(&request).and_then(|route| all.0.get(&route))
        && let Some((name, _)) =
            url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| known.iter().all(|known| known != name))
    {
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        return Err(Problem::new(400, format!("the route has no parameter {name:?}; it has {known}")));
    }
    Ok(next.run(request).await)
}
