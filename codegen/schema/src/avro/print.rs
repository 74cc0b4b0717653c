//! Schemas as JSON text, and their fingerprints.

use std::collections::HashSet;

use super::{Body, Field, Kind, Logical, Named, Node, Schema, TypeId, Types};
use crate::json::{Json, Member, quote};

/// Stands for a named type in [`Types::template`]. Text in the template never holds it.
pub const REFERENCE_MARK: char = '@';

/// How much of a schema to print.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// Avro's Parsing Canonical Form: only what decides the bytes.
    Canonical,
    /// Also what decides their meaning: logical types, defaults, aliases and PII marks.
    Identity,
    /// Everything, with docs and custom attributes.
    Full,
}

impl Schema {
    /// The schema as compact, self-contained JSON.
    pub fn to_json(&self, form: Form) -> String {
        let mut printer = Printer::new(self.types(), form, References::Inline(HashSet::new()));
        printer.node(self.root(), "");
        printer.text
    }

    /// The same, indented for people and for diffs.
    pub fn to_pretty_json(&self, form: Form) -> String {
        let compact = self.to_json(form);
        Json::parse(&compact, Default::default(), &mut Default::default()).map_or(compact, |json| json.pretty())
    }

    /// The CRC-64-AVRO of the canonical form, as single-object encoding uses it.
    pub fn fingerprint(&self) -> u64 {
        const EMPTY: u64 = 0xc15d_213a_a4d7_a795;
        const TABLE: [u64; 256] = {
            let mut table = [0; 256];
            let mut byte = 0;
            while byte < 256 {
                let (mut entry, mut bit) = (byte as u64, 0);
                while bit < 8 {
                    entry = (entry >> 1) ^ (EMPTY * (entry & 1));
                    bit += 1;
                }
                table[byte] = entry;
                byte += 1;
            }
            table
        };
        self.to_json(Form::Canonical).bytes().fold(EMPTY, |crc, byte| (crc >> 8) ^ TABLE[usize::from(crc as u8 ^ byte)])
    }
}

impl Types {
    /// The full JSON of `node`, with [`REFERENCE_MARK`] for each named type inside it, and those
    /// types in order.
    pub fn template(&self, node: &Node) -> (String, Vec<TypeId>) {
        let mut printer = Printer::new(self, Form::Full, References::Marked(Vec::new()));
        match node.id() {
            Some(id) => printer.definition(&self[id], None),
            None => printer.node(node, ""),
        }
        match printer.references {
            References::Marked(ids) => (printer.text, ids),
            _ => unreachable!("the printer keeps its mode"),
        }
    }

    /// Text that two definitions share exactly when they mean the same.
    pub(super) fn signature(&self, named: &Named) -> String {
        let mut printer = Printer::new(self, Form::Identity, References::ByName);
        printer.definition(named, None);
        printer.text
    }
}

/// What to write for a named type.
enum References {
    /// Its definition the first time, then its name.
    Inline(HashSet<TypeId>),
    ByName,
    Marked(Vec<TypeId>),
}

struct Printer<'a> {
    types: &'a Types,
    form: Form,
    references: References,
    text: String,
}

impl<'a> Printer<'a> {
    fn new(types: &'a Types, form: Form, references: References) -> Self {
        Self { types, form, references, text: String::new() }
    }

    /// Writes JSON that came from a user. The mark can only be inside its strings.
    fn user_json(&mut self, json: &str) {
        match self.references {
            References::Marked(_) => self.text += &json.replace(REFERENCE_MARK, "\\u0040"),
            _ => self.text += json,
        }
    }

    fn member(&mut self, key: &str, json: &str) {
        self.text.push(',');
        self.user_json(&quote(key));
        self.text.push(':');
        self.user_json(json);
    }

    fn list<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.text.push('[');
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.text.push(',');
            }
            write(self, item);
        }
        self.text.push(']');
    }

    fn node(&mut self, node: &Node, namespace: &str) {
        if let Some(id) = node.id() {
            return self.reference(id, namespace);
        }
        let annotated = match self.form {
            Form::Canonical => false,
            Form::Identity => node.logical.is_some(),
            Form::Full => !node.attributes.is_empty(),
        };
        let inner = match &node.kind {
            Kind::Union(branches) => return self.list(branches, |printer, branch| printer.node(branch, namespace)),
            Kind::Array(items) => Some((r#","items":"#, items)),
            Kind::Map(values) => Some((r#","values":"#, values)),
            _ if annotated => None,
            primitive => return self.text.extend(["\"", primitive.word(), "\""]),
        };
        self.text.extend([r#"{"type":""#, node.kind.word(), "\""]);
        if let Some((key, inner)) = inner {
            self.text += key;
            self.node(inner, namespace);
        }
        self.annotations(node.logical, &node.attributes);
        self.text.push('}');
    }

    fn reference(&mut self, id: TypeId, namespace: &str) {
        let named = &self.types[id];
        let first_use = match &mut self.references {
            References::Marked(ids) => {
                ids.push(id);
                return self.text.push(REFERENCE_MARK);
            }
            References::Inline(defined) => defined.insert(id),
            References::ByName => false,
        };
        if first_use { self.definition(named, Some(namespace)) } else { self.text += &quote(named.name.full()) }
    }

    /// `enclosing` is the namespace around the definition, where that is known.
    fn definition(&mut self, named: &Named, enclosing: Option<&str>) {
        let namespace = named.name.namespace();
        let word = match named.body {
            Body::Record(_) => "record",
            Body::Enum { .. } => "enum",
            Body::Fixed { .. } => "fixed",
        };
        if self.form == Form::Canonical {
            self.text.extend([r#"{"name":"#, &quote(named.name.full()), r#","type":""#, word, "\""]);
        } else {
            self.text.extend([r#"{"type":""#, word, "\""]);
            self.member("name", &quote(named.name.short()));
            if enclosing != Some(namespace) {
                self.member("namespace", &quote(namespace));
            }
            self.doc(named.doc.as_deref());
            // A leading dot keeps an alias with no namespace from taking the type's.
            let dot =
                |alias: &super::Name| if alias.namespace().is_empty() && !namespace.is_empty() { "." } else { "" };
            self.aliases(named.aliases.iter().map(|alias| format!("{}{alias}", dot(alias))).collect());
        }
        let mut logical_type = None;
        match &named.body {
            Body::Record(fields) => {
                self.text += r#","fields":"#;
                self.list(fields, |printer, field| printer.field(field, namespace));
            }
            Body::Enum { symbols, default } => {
                self.text += r#","symbols":"#;
                self.list(symbols, |printer, symbol| printer.user_json(&quote(symbol)));
                if let Some(default) = default.filter(|_| self.form > Form::Canonical) {
                    self.member("default", &quote(&symbols[default]));
                }
            }
            Body::Fixed { size, logical } => {
                self.member("size", &size.to_string());
                logical_type = *logical;
            }
        }
        self.annotations(logical_type, &named.attributes);
        self.text.push('}');
    }

    fn field(&mut self, field: &Field, namespace: &str) {
        self.text += r#"{"name":"#;
        self.user_json(&quote(&field.name));
        self.text += r#","type":"#;
        self.node(&field.node, namespace);
        if self.form > Form::Canonical {
            self.doc(field.doc.as_deref());
            if let Some(default) = &field.default {
                self.member("default", &default.to_string());
            }
            self.aliases(field.aliases.clone());
            if field.pii {
                self.member("x-pii", "true");
            }
            self.annotations(None, &field.attributes);
        }
        self.text.push('}');
    }

    fn doc(&mut self, doc: Option<&str>) {
        if let Some(doc) = doc.filter(|_| self.form == Form::Full) {
            self.member("doc", &quote(doc));
        }
    }

    fn aliases(&mut self, mut aliases: Vec<String>) {
        if !aliases.is_empty() {
            aliases.sort();
            self.text += r#","aliases":"#;
            self.list(&aliases, |printer, alias| printer.user_json(&quote(alias)));
        }
    }

    fn annotations(&mut self, logical: Option<Logical>, attributes: &[Member]) {
        match (self.form, logical) {
            (Form::Full, _) => attributes.iter().for_each(|member| self.member(&member.key, &member.json.to_string())),
            (Form::Identity, Some(logical)) => {
                self.member("logicalType", &quote(logical.name()));
                if let Logical::Decimal { precision, scale } = logical {
                    self.member("precision", &precision.to_string());
                    self.member("scale", &scale.to_string());
                }
            }
            _ => {}
        }
    }
}
