//! Signing in. The cookie holds a session's name and not its token, since every port of a host is sent its cookies.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite};
use maud::html;
use parking_lot::Mutex;
use serde::Deserialize;

use super::Site;
use super::layout::{Form, Page, Refusal, bare};
use crate::engine::Engine;
use crate::gate::{Caller, random_hex};
use crate::http::access::{holder_of, identify, require};
use crate::http::extract::blocking;
use crate::store::Role;

const COOKIE: &str = "dedupd-session";
const LIFETIME: Duration = Duration::from_secs(12 * 3600);
const MOST_SESSIONS: usize = 1000;

/// Oldest first. They end with the process.
#[derive(Default)]
pub struct Sessions(Mutex<VecDeque<Session>>);

struct Session {
    name: String,
    /// Looked up again at every request, so that revoking it ends the session.
    token: String,
    began: Instant,
}

/// Someone who has signed in. Anyone else is sent to do so.
pub struct Visitor {
    pub caller: Caller,
    engine: Arc<Engine>,
}

fn session_name(headers: &HeaderMap) -> Option<String> {
    let cookies = headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok());
    cookies
        .flat_map(Cookie::split_parse)
        .flatten()
        .find(|cookie| cookie.name() == COOKIE)
        .map(|cookie| cookie.value().into())
}

impl FromRequestParts<Arc<Site>> for Visitor {
    type Rejection = Redirect;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, Redirect> {
        let token = session_name(&parts.headers).and_then(|name| {
            let sessions = site.sessions.0.lock();
            Some(
                sessions
                    .iter()
                    .find(|session| session.name == name && session.began.elapsed() < LIFETIME)?
                    .token
                    .clone(),
            )
        });
        let caller = match token {
            Some(token) => holder_of(&site.engine, &token).ok(),
            None => identify(&site.engine, parts).ok().flatten(),
        };
        Ok(Self { caller: caller.ok_or_else(|| Redirect::to("/ui/sign-in"))?, engine: site.engine.clone() })
    }
}

impl Visitor {
    /// Calls the engine, if the visitor has the role that the API asks for the same thing.
    pub async fn ask<T: Send + 'static>(
        &self,
        needed: Role,
        call: impl FnOnce(&Engine, &Caller) -> crate::Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (engine, caller) = (self.engine.clone(), self.caller.clone());
        let refusal = |problem| Refusal { problem, caller: Some(self.caller.clone()) };
        require(&caller, needed).map_err(refusal)?;
        Ok(blocking(move || call(&engine, &caller)).await.map_err(refusal)?.0)
    }
}

fn sign_in_page(complaint: Option<&str>) -> Response {
    let body = html! {
        section.narrow {
            h2 { "Sign in to dedupd" }
            @if let Some(complaint) = complaint { p.notice.bad role="alert" { (complaint) } }
            form method="post" action="/ui/sign-in" {
                p { label for="token" { "Token" } input #token name="token" type="password" required autofocus autocomplete="current-password"; }
                p { button { "Sign in" } }
            }
            p.faint { "An admin makes one with" br; code { "dedupd token create --role builder" } }
        }
    };
    (if complaint.is_some() { StatusCode::UNAUTHORIZED } else { StatusCode::OK }, bare("Sign in", body)).into_response()
}

pub async fn form() -> Response {
    sign_in_page(None)
}

#[derive(Deserialize)]
pub struct Credentials {
    token: String,
}

pub async fn sign_in(State(site): State<Arc<Site>>, Form(Credentials { token }): Form<Credentials>) -> Page {
    let token = token.trim().to_owned();
    if holder_of(&site.engine, &token).is_err() {
        return Ok(sign_in_page(Some("That token is unknown or revoked.")));
    }
    let (name, mut sessions) = (random_hex::<32>().map_err(crate::http::Problem::from)?, site.sessions.0.lock());
    if sessions.len() == MOST_SESSIONS {
        sessions.pop_front();
    }
    sessions.push_back(Session { name: name.clone(), token, began: Instant::now() });
    let cookie = Cookie::build((COOKIE, name)).path("/ui").http_only(true).same_site(SameSite::Strict);
    Ok(([(header::SET_COOKIE, cookie.to_string())], Redirect::to("/ui")).into_response())
}

pub async fn sign_out(State(site): State<Arc<Site>>, headers: HeaderMap) -> Redirect {
    let name = session_name(&headers);
    site.sessions.0.lock().retain(|session| Some(&session.name) != name.as_ref());
    Redirect::to("/ui/sign-in")
}
