//! Bearer tokens and their roles. Only a token's SHA-256 is stored.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::random_hex;
use crate::error::{Error, Result, check_name};
use crate::store::{Role, Token, View, tables};

/// Who is asking.
#[derive(Clone, Debug)]
pub struct Caller {
    /// How the gate's log names them.
    pub name: String,
    /// What they may do.
    pub role: Role,
}

impl Caller {
    /// The user that this process runs as, who owns the store.
    pub fn owner() -> Self {
        Self { name: format!("uid:{}", rustix::process::geteuid().as_raw()), role: Role::Admin }
    }

    pub(crate) fn may(&self, needed: Role) -> bool {
        self.role == needed || self.role == Role::Admin || needed == Role::Query
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// What its holder may do
    #[arg(long)]
    pub role: Role,
    /// Its name in the gate's log and for revoking [default: the role and a number]
    #[arg(long)]
    pub name: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct IssuedToken {
    pub name: String,
    pub role: Role,
    /// The secret. It is shown this once.
    pub token: String,
}

pub fn create_token(view: &mut View, NewToken { role, name }: NewToken) -> Result<IssuedToken> {
    let name = name.unwrap_or_else(|| format!("{role:?}-{}", view.head.commit).to_lowercase());
    check_name("token", &name)?;
    if view.all::<tables::Tokens>()?.iter().any(|(_, token)| token.name == name) {
        return Err(Error::Conflict(format!("a token is named '{name}' already; revoke it, or choose another name")));
    }
    let token = format!("dedupd_{}", random_hex::<32>()?);
    view.put::<tables::Tokens>(
        &Sha256::digest(&token).into(),
        &Token { name: name.clone(), role, created_at: crate::now() },
    );
    Ok(IssuedToken { name, role, token })
}

pub fn revoke_token(view: &mut View, name: &str) -> Result<Token> {
    let found = view.all::<tables::Tokens>()?.into_iter().find(|(_, token)| token.name == name);
    let (digest, token) = found.ok_or_else(|| Error::not_found("token named", name))?;
    view.delete::<tables::Tokens>(&digest);
    Ok(token)
}

pub fn authenticate(view: &View, secret: &str) -> Result<Option<Caller>> {
    let token = view.get::<tables::Tokens>(&Sha256::digest(secret).into())?;
    Ok(token.map(|token| Caller { name: format!("token:{}", token.name), role: token.role }))
}
