//! Turns a set's records into fingerprints. What is template is known only when all have been read.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::census::CensusTaker;
use super::fields::{self, MemberFields, Use};
use super::member::Member;
use super::piece::Pieces;
use super::print::Printer;
use super::{Print, Protection, SelfTest, self_test, wrappers};
use crate::error::{Error, Result};
use crate::ids::labelled;
use crate::input::Chunk;
use crate::record::Refusal;
use crate::store::Rule;

const MAX_MEMBERS: usize = 2_000_000;
/// Records whose keys are data would otherwise have a field each.
const MOST_FIELDS_LISTED: usize = 100;

/// A set whose members are being read. Their text is in memory until it is finished, and nowhere else.
pub struct Draft {
    rule: Rule,
    named: MemberFields,
    members: Vec<Member>,
    fields: Vec<FieldUse>,
}

/// A field of a set's records, and what was made of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FieldUse {
    pub field: String,
    /// Empty if nothing in it is protected.
    pub roles: Vec<Use>,
}

/// A finished set.
pub struct Prints {
    pub members: Vec<Print>,
    pub digest: String,
    pub fields: Vec<FieldUse>,
    pub self_test: SelfTest,
}

impl Draft {
    pub fn new(rule: Rule, named: MemberFields) -> Self {
        Self { rule, named, members: Vec::new(), fields: Vec::new() }
    }

    pub fn read(&mut self, chunk: &Chunk) -> Result<()> {
        for (row, line) in chunk.rows() {
            let pushed = chunk.refusal.clone().map_or_else(|| self.push(chunk, row, line), Err);
            pushed.map_err(|cause| Error::Invalid(format!("{}:{row}: {cause}. The set was not added", chunk.input)))?;
        }
        Ok(())
    }

    fn push(&mut self, chunk: &Chunk, row: u64, line: &[u8]) -> Result<(), Refusal> {
        let (mut member, uses) = fields::read(line, &self.named)?;
        for (field, role) in uses {
            self.note(field, role);
        }
        if is_whole_text_file(&member, chunk) {
            self.members.extend(member.one_a_line());
        } else {
            if member.id.is_empty() {
                member.id = format!("{}:{row}", chunk.file_name());
            }
            member.settle_choices();
            self.members.push(member);
        }
        if self.members.len() > MAX_MEMBERS {
            return Err(format!("the set has more members than the limit of {MAX_MEMBERS}"));
        }
        Ok(())
    }

    fn note(&mut self, field: String, role: Option<Use>) {
        let has_room = self.fields.len() < MOST_FIELDS_LISTED;
        match self.fields.iter_mut().find(|known| known.field == field) {
            Some(known) => known.roles.extend(role.filter(|role| !known.roles.contains(role))),
            None if has_room => self.fields.push(FieldUse { field, roles: Vec::from_iter(role) }),
            None => {}
        }
    }

    pub fn finish(self) -> Result<Prints> {
        let Self { rule, mut members, fields, .. } = self;
        if members.is_empty() {
            return Err(Error::Invalid("the evaluation set has no members".into()));
        }
        wrappers::unwrap(&mut members);
        let mut census = CensusTaker::default();
        for member in &members {
            let plain = member.plain();
            census.count(&Vec::from_iter([member].into_iter().chain(&plain).map(|member| Pieces::of(member, rule))));
        }
        let census = census.finish();
        let mut prints: Vec<Print> = members.iter().map(|member| Printer::print(member, rule, &census)).collect();
        let self_test = self_test::run(&members, &mut prints, rule)?;

        let encoded = |print| postcard::to_stdvec(print).expect("a vector takes any write");
        let mut digests: Vec<_> = prints.iter().map(|print| Sha256::digest(encoded(print))).collect();
        digests.sort_unstable();
        let digest = labelled(digests.iter().fold(Sha256::new(), Sha256::chain_update));
        Ok(Prints { members: prints, digest, fields, self_test })
    }
}

/// The reader makes one record of a text file, and names it after the file.
fn is_whole_text_file(member: &Member, chunk: &Chunk) -> bool {
    let name = chunk.file_name();
    let is_plain =
        !name.contains('.') || name.to_lowercase().split('.').any(|part| matches!(part, "txt" | "text" | "log"));
    is_plain && member.id.rsplit('/').next() == Some(name)
}

impl Prints {
    /// The ids of the members that are protected this well.
    pub fn with(&self, protection: Protection, rule: Rule) -> Vec<String> {
        let members = self.members.iter().filter(|print| print.protection(rule) == protection);
        members.map(|print| print.member.id.clone()).collect()
    }
}
