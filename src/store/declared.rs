//! The column types that documents' Parquet and Arrow files declared.
//!
//! Documents from one file mostly come together, so a row is written only where the types change.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::{View, tables};
use crate::error::Result;
use crate::ids::DocId;

/// An Arrow schema, as `column_types::encode` writes it.
pub struct Schema {
    pub digest: u64,
    encoded: String,
}

impl Schema {
    pub fn new(encoded: &str) -> Self {
        Self { digest: xxhash_rust::xxh3::xxh3_64(encoded.as_bytes()), encoded: encoded.into() }
    }
}

pub struct DeclaredTypes {
    changes: BTreeMap<DocId, Option<u64>>,
    /// Each schema, with the first document that had it.
    schemas: HashMap<u64, (DocId, String)>,
}

impl DeclaredTypes {
    /// A document's schema, after the first document that had it, which orders schemas by arrival.
    pub fn of(&self, doc: DocId) -> Option<&(DocId, String)> {
        self.schemas.get(self.changes.range(..=doc).next_back()?.1.as_ref()?)
    }
}

impl View<'_> {
    /// Must be called for each new document, in order.
    pub fn declare_types(&mut self, doc: DocId, schema: Option<&Schema>) -> Result<()> {
        let digest = schema.map(|schema| schema.digest);
        if digest == self.head.last_schema {
            return Ok(());
        }
        self.head.last_schema = digest;
        self.put::<tables::SchemaChanges>(&doc, &digest);
        if let Some(Schema { digest, encoded }) = schema
            && self.get::<tables::Schemas>(&digest.to_be_bytes())?.is_none()
        {
            self.put::<tables::Schemas>(&digest.to_be_bytes(), &(doc, encoded.clone()));
        }
        Ok(())
    }

    pub fn declared_types(&self) -> Result<DeclaredTypes> {
        let schemas = self
            .scan::<tables::Schemas>(&())
            .map(|row| row.map(|(digest, schema)| (u64::from_be_bytes(digest), schema)));
        Ok(DeclaredTypes {
            changes: self.scan::<tables::SchemaChanges>(&()).collect::<Result<_>>()?,
            schemas: schemas.collect::<Result<_>>()?,
        })
    }
}
