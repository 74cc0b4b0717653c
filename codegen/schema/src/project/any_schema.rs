//! A schema in either language.

use std::sync::Arc;

use crate::avro::{Form, Kind, Schema};
use crate::json::Json;
use crate::json_schema::canonical;
#[cfg(feature = "json-project")]
use crate::json_schema::{Detail, JsonSchema, Reading, subset};
use crate::resolve::Plan;
use crate::source::Span;

/// An Avro schema or a JSON Schema.
#[derive(Clone, Debug)]
pub enum AnySchema {
    /// Avro.
    Avro(Schema),
    /// JSON Schema.
    #[cfg(feature = "json-project")]
    Json(JsonSchema),
}

/// Whether marks of personal data tell two schemas apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marks {
    /// They do.
    Heeded,
    /// They do not, as when settings add them to someone else's schema.
    Ignored,
}

impl AnySchema {
    /// Where it is declared.
    pub fn span(&self) -> Span {
        match self {
            Self::Avro(schema) => schema.named().map_or(schema.root().span, |named| named.span),
            #[cfg(feature = "json-project")]
            Self::Json(schema) => schema.span(),
        }
    }

    /// Whether it marks any personal data.
    pub fn has_pii(&self) -> bool {
        match self {
            Self::Avro(schema) => schema.has_pii(),
            #[cfg(feature = "json-project")]
            Self::Json(schema) => schema.has_pii(),
        }
    }

    /// What decides its revision, as JSON on one line.
    pub fn identity(&self) -> String {
        match self {
            Self::Avro(schema) => schema.to_json(Form::Identity),
            #[cfg(feature = "json-project")]
            Self::Json(schema) => schema.to_json(Detail::Identity).to_string(),
        }
    }

    /// Whether `other` is the same revision, whatever its docs, attributes, references and order of keys.
    pub fn means_the_same(&self, other: &Self, marks: Marks) -> bool {
        let meaning = |schema: &Schema| {
            let mut text = schema.to_json(Form::Identity);
            if marks == Marks::Ignored {
                text = text.replace(r#","x-pii":true"#, "");
            }
            // Defaults are printed as they were written.
            Json::parse(&text, Default::default(), &mut Default::default()).map_or(text, |json| canonical(&json))
        };
        match (self, other) {
            (Self::Avro(one), Self::Avro(other)) => meaning(one) == meaning(other),
            #[cfg(feature = "json-project")]
            (Self::Json(one), Self::Json(other)) => {
                subset::are_alike(one, other, if marks == Marks::Ignored { &["x-pii"] } else { &[] })
            }
            #[cfg(feature = "json-project")]
            _ => false,
        }
    }

    /// Whether it has all that `old` has, and only adds what has a default.
    pub fn only_adds_to(&self, old: &Self) -> bool {
        match (old, self) {
            (Self::Avro(old), Self::Avro(new)) => Plan::is_additive(old, new),
            #[cfg(feature = "json-project")]
            (Self::Json(old), Self::Json(new)) => subset::is_additive(old, new),
            #[cfg(feature = "json-project")]
            _ => false,
        }
    }

    /// Its branches, if it is a union or a choice.
    pub fn alternatives(&self) -> Vec<Self> {
        match self {
            Self::Avro(schema) => {
                let Kind::Union(branches) = &schema.root().kind else { return Vec::new() };
                branches.iter().map(|node| Self::Avro(Schema::new(Arc::clone(schema.types()), node.clone()))).collect()
            }
            #[cfg(feature = "json-project")]
            Self::Json(schema) => schema.alternatives().into_iter().map(Self::Json).collect(),
        }
    }

    /// Why it cannot read all that `writer` allows, in words. JSON is read strictly, as a registry reads it.
    pub fn gaps_in_reading(&self, writer: &Self) -> Vec<String> {
        match (writer, self) {
            (Self::Avro(writer), Self::Avro(reader)) => {
                Plan::new(writer, reader).gaps().map(|gap| gap.to_string()).collect()
            }
            #[cfg(feature = "json-project")]
            (Self::Json(writer), Self::Json(reader)) => {
                let differences = subset::differences(writer, reader, Reading::Strict).into_iter();
                let word = |gap: subset::Difference| match gap.witness.zip(gap.refusal) {
                    Some((witness, refusal)) => format!("{witness} is refused: {refusal}"),
                    None => format!("the values at `{}` may be refused", gap.pointer),
                };
                differences.filter(|difference| difference.change.is_gap()).map(word).collect()
            }
            #[cfg(feature = "json-project")]
            _ => vec![format!("{} cannot read {}", self.language(), writer.language())],
        }
    }

    /// The name of its language.
    pub fn language(&self) -> &'static str {
        match self {
            Self::Avro(_) => "Avro",
            #[cfg(feature = "json-project")]
            Self::Json(_) => "JSON Schema",
        }
    }
}
