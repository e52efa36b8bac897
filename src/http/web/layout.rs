//! The frame around every page, and how a page fails.

use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{Markup, html};
use serde::de::DeserializeOwned;

use crate::gate::Caller;
use crate::http::Problem;
use crate::http::extract::read_body;
use crate::report::html::{document, notice, with_commands};
use crate::report::words::word;

const TABS: [(&str, &str); 6] = [
    ("Status", "/ui"),
    ("Snapshots", "/ui/snapshots"),
    ("Evaluation sets", "/ui/evals"),
    ("Policies", "/ui/policies"),
    ("Check", "/ui/check"),
    ("Review", "/ui/review"),
];

pub type Page = Result<Response, Refusal>;

pub struct Refusal {
    pub problem: Problem,
    pub caller: Option<Caller>,
}

pub fn bare(title: &str, body: Markup) -> Html<String> {
    Html(document(&format!("{title} · dedupd"), html! {}, html! { main { (body) } }).into_string())
}

/// `head` goes into the page's head.
pub fn framed(caller: &Caller, tab: &str, head: Markup, body: Markup) -> Response {
    let page = html! {
        nav { div {
            strong { "dedupd" }
            @for (name, target) in TABS { a href=(target) aria-current=[(name == tab).then_some("page")] { (name) } }
            form method="post" action="/ui/sign-out" { span.faint { (caller.name) " (" (word(caller.role)) ")" } button { "Sign out" } }
        } }
        main { (body) }
    };
    Html(document(&format!("{tab} · dedupd"), head, page).into_string()).into_response()
}

/// What a page says where it has nothing to list, and the command that changes that.
pub fn nothing(what: &str, command: &str) -> Markup {
    html! { section { p { (what) } p { code { (command) } } } }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self { problem, caller: None }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Problem { title, status, detail, .. } = &self.problem;
        let body = html! { h1 { "That did not work" } (notice("bad", title, with_commands(detail))) };
        let page = match &self.caller {
            Some(caller) => framed(caller, title, html! {}, body),
            None => bare(title, body).into_response(),
        };
        (StatusCode::from_u16(*status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), page).into_response()
    }
}

/// A posted form. The limits on every request have bounded its size already.
pub struct Form<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Form<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let fields = serde_html_form::from_bytes(&read_body(request.into_body(), usize::MAX).await?);
        Ok(Self(fields.map_err(|error| Problem::new(400, format!("the form is not valid: {error}")))?))
    }
}
