//! A first look at a document: the names that it defines and those that it needs.

use super::Document;
use crate::avro::{Kind, Name};
use crate::json::{Json, Value};

/// The definition of a named type, not yet built.
#[derive(Debug)]
pub struct Declaration<'a> {
    /// The type's name.
    pub name: Name,
    /// Whether it stands inside no other named type.
    pub top_level: bool,
    pub(super) json: &'a Json,
}

/// What a document defines and needs. Mistakes are left for linking to report.
#[derive(Debug, Default)]
pub struct Outline<'a> {
    /// Each definition, in the order written.
    pub declarations: Vec<Declaration<'a>>,
    /// For each reference, the names that it may mean, the likelier first.
    pub references: Vec<[Name; 2]>,
}

impl<'a> Outline<'a> {
    /// Looks through `document`.
    pub fn of(document: &'a Document) -> Self {
        let mut outline = Self::default();
        for json in document.types.iter().chain(&document.main) {
            outline.visit(json, &document.namespace, true);
        }
        outline
    }

    fn visit(&mut self, json: &'a Json, namespace: &str, top_level: bool) {
        let word = match &json.value {
            Value::Array(branches) => {
                return branches.iter().for_each(|branch| self.visit(branch, namespace, top_level));
            }
            Value::String(word) => return self.refer(word, namespace),
            _ => json.get("type").and_then(Json::as_str).unwrap_or("null"),
        };
        match word {
            "array" => json.get("items").into_iter().for_each(|items| self.visit(items, namespace, top_level)),
            "map" => json.get("values").into_iter().for_each(|values| self.visit(values, namespace, top_level)),
            _ if defines_a_type(word) => {
                let Some(name) = declared_name(json, namespace) else { return };
                self.declarations.push(Declaration { name: name.clone(), top_level, json });
                let fields = json.get("fields").and_then(Json::as_array).filter(|_| matches!(word, "record" | "error"));
                for field_type in fields.unwrap_or_default().iter().filter_map(|field| field.get("type")) {
                    self.visit(field_type, name.namespace(), false);
                }
            }
            _ => self.refer(word, namespace),
        }
    }

    fn refer(&mut self, word: &str, namespace: &str) {
        if Kind::primitive(word).is_none() {
            self.references.push(meanings(word, namespace));
        }
    }
}

/// Whether a schema object with this `type` is a definition.
pub(super) fn defines_a_type(word: &str) -> bool {
    matches!(word, "record" | "error" | "enum" | "fixed")
}

/// The full name of the type that `json` defines.
pub(super) fn declared_name(json: &Json, enclosing: &str) -> Option<Name> {
    let namespace = json.get("namespace").and_then(Json::as_str).unwrap_or(enclosing);
    Some(Name::new(json.get("name")?.as_str()?, namespace))
}

/// A short name is looked for in its namespace and then in none, as the JVM's Avro does.
pub(super) fn meanings(word: &str, namespace: &str) -> [Name; 2] {
    [Name::new(word, namespace), Name::new(word, "")]
}
