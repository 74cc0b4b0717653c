//! What a build for Avro alone has in place of `json_types`: it refuses JSON Schemas, so it holds none.

use std::convert::Infallible;
use std::path::PathBuf;

use super::text::{Unparsed, unreadable};
use super::{AnySchema, Config, Inputs};
use crate::avro::Name;
use crate::json::Json;
use crate::json_schema::shape::{ShapeId, Shapes};
use crate::report::Report;

/// What to do about a JSON Schema.
pub(crate) const JSON_FIX: &str = "turn on the feature `json-schema` of `eventsmith-codegen`";

/// A type that there never is.
#[derive(Clone, Debug)]
pub struct JsonType {
    pub(super) name: Name,
    pub(super) aliases: Vec<Name>,
    pub(super) shape: ShapeId,
    never: Infallible,
}

/// No JSON Schemas.
#[derive(Debug, Default)]
pub struct JsonTypes {
    /// No Rust types.
    pub shapes: Shapes,
    pub(super) roots: Vec<JsonType>,
    pub(super) watched: Vec<PathBuf>,
    pub(super) complete: bool,
}

impl JsonTypes {
    pub(super) fn read(own: Vec<Unparsed>, _: &Inputs, _: &[PathBuf], _: &Config, report: &mut Report) -> Self {
        own.iter()
            .for_each(|file| unreadable(&file.path, "this build reads Avro, and not JSON Schema", JSON_FIX, report));
        Self { complete: own.is_empty(), ..Self::default() }
    }

    /// No type has any.
    pub fn properties(&self, _: &Name) -> Vec<&str> {
        Vec::new()
    }

    pub(super) fn find(&self, _: &Name) -> Option<&JsonType> {
        None
    }

    pub(super) fn schema_of(&self, root: &JsonType) -> AnySchema {
        match root.never {}
    }

    pub(super) fn event_of(&self, root: &JsonType) -> Option<&Json> {
        match root.never {}
    }

    pub(super) fn main(&self) -> Option<AnySchema> {
        None
    }

    pub(super) fn outermost(&self) -> Vec<&JsonType> {
        Vec::new()
    }
}
