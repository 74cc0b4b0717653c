//! The declaration and the impls of each named type of a JSON Schema.

use std::collections::HashSet;

use eventsmith_schema::json_schema::shape::{Body, Entries, Field, ShapeId, Spelling, Ty, Union};

use super::Statics;
use super::statics::rule;
use crate::emit::{
    DEFAULT, JsonField, JsonImpl, JsonObject, JsonShape, JsonVariant, NONE, Paths, Presence, SOME, conversion,
};
use crate::generate::constructor::{Constructor, Fallback, Part};
use crate::generate::docs::rustdoc;
use crate::generate::enums::symbol_methods;
use crate::generate::items::{BASIC, Items, VALUE_LIKE};
use crate::generate::layout::Layout;
use crate::names::Ident;
use crate::rust::{Rust, lines, list, rust};

pub(in crate::generate) struct Lowering<'a> {
    pub layout: &'a Layout<'a>,
    pub here: &'a [String],
    pub items: &'a mut Items,
    pub paths: &'a Paths,
    pub statics: &'a Statics<'a>,
}

/// The type being declared.
struct Site<'a> {
    id: ShapeId,
    ident: &'a Ident,
    parts: &'a [Ident],
    doc: Rust,
}

impl Lowering<'_> {
    pub fn named(&mut self, id: ShapeId) {
        let (named, placed) = (&self.layout.project.json.shapes.named[id], &self.layout.json.placed[id]);
        let (ident, site) = (
            &placed.ident,
            Site { id, ident: &placed.ident, parts: &placed.parts, doc: rustdoc(named.doc.as_deref()) },
        );
        let shape = match &named.body {
            Body::Struct(fields, others) => self.object(site, fields, others.as_ref()),
            Body::Enum(symbols) => self.symbols(site, symbols),
            Body::Union(union) => self.union(site, union),
            Body::Tuple { positions, required, rest } => self.tuple(site, positions, *required, rest.as_ref()),
            Body::Newtype(inner) => {
                let (heading, rust) = (self.heading(&site, &BASIC, &[]), self.rust(inner, Some(id)));
                self.items.declarations.push(rust!("{heading}\npub struct {ident}(pub {rust});", heading, ident, rust));
                JsonShape::Newtype(rust, self.codec(inner))
            }
        };
        let keyed = matches!(shape, JsonShape::Symbols(_));
        self.items
            .impls
            .push(JsonImpl { ident: ident.clone(), shape, rule: named.rule.map(rule), keyed }.emit(self.paths));
        self.items
            .impls
            .extend(self.layout.project.config.rust.serde.then(|| rust!("json::serde_through_json!({ident});", ident)));
        self.items.impls.extend(named.definition.as_ref().map(|name| {
            rust!(
                "impl json::Describe for {ident} {{
                    fn describe(schema: &mut json::SchemaText) {{
                        schema.generated(&schemas::DEFINITIONS, {name});
                    }}
                }}",
                ident,
                name,
            )
        }));
    }

    /// The doc and the derives.
    fn heading(&self, site: &Site<'_>, own: &[&'static str], implemented: &[&str]) -> Rust {
        let (doc, derives) =
            (&site.doc, self.layout.derives(own, implemented, &|| self.layout.json.with_floats.contains(&site.id)));
        rust!("{doc}{derives}", doc, derives)
    }

    fn object(&mut self, site: Site<'_>, fields: &[Field], others: Option<&Entries>) -> JsonShape {
        let (mut parts, mut declared, mut accessors, mut object) =
            (Vec::new(), Vec::new(), Vec::new(), JsonObject::default());
        for (field, ident) in fields.iter().zip(site.parts) {
            let doc = rustdoc(field.doc.as_deref());
            let default = field.default.as_deref().map(|json| self.literal(&field.ty, json));
            let part = self.part(field, ident, site.id, default.clone().filter(|_| field.required));
            let ty = &part.ty;
            declared.push(rust!("{doc}pub {ident}: {ty},", doc, ident, ty));
            accessors.extend(
                default.filter(|_| !field.required).map(|default| self.accessor(field, ident, site.id, &default)),
            );
            parts.push(part);
            let presence = if field.required { Presence::Required } else { Presence::Optional };
            object.fields.push(JsonField {
                member: ident.clone().into(),
                name: field.name.clone(),
                codec: self.codec(&field.ty),
                presence,
            });
        }
        if let Some((entries, ident)) = others.zip(site.parts.last()) {
            let values = self.rust(&entries.values, None);
            let ty = rust!("::eventsmith::json::Undeclared<{values}>", values);
            declared.push(rust!("/// The properties that the schema does not declare.\npub {ident}: {ty},", ident, ty));
            let fallback = Fallback::Empty(DEFAULT);
            parts.push(Part { ident, parameter: ty.clone(), ty, converts: false, options: 0, fallback });
            object.others = Some((ident.clone(), self.entries(entries)));
        }
        let constructor = Constructor { ident: site.ident, parts, methods: accessors };
        let (ident, methods) = (site.ident, constructor.emit());
        let heading = self.heading(&site, &BASIC, if constructor.implements_default() { &["Default"] } else { &[] });
        self.items.declarations.extend([
            rust!("{heading}\npub struct {ident} {{\n{fields}\n}}", heading, ident, fields = lines(declared)),
            methods,
        ]);
        JsonShape::Object(object)
    }

    fn part<'p>(&self, field: &Field, ident: &'p Ident, holder: ShapeId, default: Option<Rust>) -> Part<'p> {
        let rust = self.rust(&field.ty, Some(holder));
        let (inner, is_nullable) = match field.ty.unchecked() {
            Ty::Nullable(inner) => (inner.unchecked(), true),
            other => (other, false),
        };
        let converts = match inner {
            Ty::Text(spelling, _) => !matches!(spelling, Spelling::Date | Spelling::Uuid),
            Ty::Number(checks) => !checks.is_float,
            other => matches!(other, Ty::Value(_)) || self.is_boxed(other, Some(holder)),
        };
        Part {
            ident,
            ty: if field.required { rust } else { rust!("::core::option::Option<{rust}>", rust) },
            parameter: self.rust(inner, Some(holder)),
            converts,
            options: usize::from(is_nullable) + usize::from(!field.required),
            fallback: match default {
                Some(value) => Fallback::Value(value),
                None if is_nullable || !field.required => Fallback::Empty(NONE),
                None => Fallback::Required,
            },
        }
    }

    /// An absent property stays absent, so its default is had by asking.
    fn accessor(&self, field: &Field, ident: &Ident, holder: ShapeId, default: &Rust) -> Rust {
        let name = ident.plain();
        // A setter's name starts with `with_`.
        let stem = if name == "with" { "get_with" } else { name.trim_end_matches('_') };
        rust!(
            "{doc}#[allow(clippy::unnecessary_lazy_evaluations)]
            pub fn {method}(&self) -> {rust} {{
                self.{ident}{copy}.unwrap_or_else(|| {default})
            }}",
            doc = Rust::doc(&format!("`{name}`, or the schema's default if it is absent.")),
            method = Ident::new(format!("{stem}_or_default")),
            rust = self.rust(&field.ty, Some(holder)),
            copy = (!self.is_copy(&field.ty)).then(|| rust!(".clone()")),
            ident,
            default,
        )
    }

    fn is_copy(&self, ty: &Ty) -> bool {
        match ty {
            Ty::Null | Ty::Boolean | Ty::Integer(..) | Ty::Text(Spelling::Date | Spelling::Uuid, _) => true,
            Ty::Number(checks) => checks.is_float,
            Ty::Nullable(inner) | Ty::Checked(inner, _) => self.is_copy(inner),
            Ty::Named(id) => matches!(self.layout.project.json.shapes.named[*id].body, Body::Enum(_)),
            _ => false,
        }
    }

    /// The value `json` as users would write it, where Rust has a way to.
    fn literal(&self, ty: &Ty, json: &str) -> Rust {
        let text = serde_json::from_str::<String>(json).ok();
        let written = match ty.unchecked() {
            Ty::Nullable(_) if json == "null" => Some(NONE),
            Ty::Nullable(inner) => Some(rust!("{SOME}({inner})", SOME, inner = self.literal(inner, json))),
            Ty::Boolean => json.parse::<bool>().ok().map(|value| rust!("{value}", value)),
            Ty::Integer(..) => json.parse::<i128>().ok().map(|value| rust!("{value}", value)),
            Ty::Text(Spelling::Plain | Spelling::Personal, _) => text.map(|text| rust!("{text}.into()", text)),
            Ty::Named(id) => match &self.layout.project.json.shapes.named[*id].body {
                Body::Enum(symbols) => {
                    symbols.iter().position(|(symbol, _)| Some(symbol) == text.as_ref()).map(|index| {
                        let placed = &self.layout.json.placed[*id];
                        let (path, variant) = (placed.path(self.here), &placed.parts[index]);
                        rust!("{path}::{variant}", path, variant)
                    })
                }
                _ => None,
            },
            _ => None,
        };
        written.unwrap_or_else(|| rust!("::eventsmith::json::constant({json})", json = Rust::json(json)))
    }

    fn symbols(&mut self, site: Site<'_>, symbols: &[(String, Option<String>)]) -> JsonShape {
        let (heading, ident, variants) = (self.heading(&site, &VALUE_LIKE, &[]), site.ident, site.parts);
        let texts: Vec<String> = symbols.iter().map(|(text, _)| text.clone()).collect();
        let declared = symbols.iter().zip(variants);
        let declared =
            lines(declared.map(|((_, doc), variant)| rust!("{doc}{variant},", doc = rustdoc(doc.as_deref()), variant)));
        self.items.declarations.push(rust!("{heading}\npub enum {ident} {{\n{declared}\n}}", heading, ident, declared));
        symbol_methods(ident, variants, &texts, self.items);
        JsonShape::Symbols(variants.iter().cloned().zip(texts).collect())
    }

    fn union(&mut self, site: Site<'_>, union: &Union) -> JsonShape {
        let (heading, ident, idents) = (self.heading(&site, &BASIC, &[]), site.ident, site.parts);
        let rust: Vec<Rust> = union.variants.iter().map(|variant| self.rust(&variant.ty, Some(site.id))).collect();
        let declared = lines(union.variants.iter().zip(idents).zip(&rust).map(|((variant, ident), rust)| {
            rust!("{doc}{ident}({rust}),", doc = rustdoc(variant.doc.as_deref()), ident, rust)
        }));
        self.items.declarations.push(rust!("{heading}\npub enum {ident} {{\n{declared}\n}}", heading, ident, declared));
        // A type that two variants hold does not say which is meant.
        let mut seen = HashSet::new();
        let shared: HashSet<&Rust> = rust.iter().filter(|ty| !seen.insert(*ty)).collect();
        for (variant, rust) in idents.iter().zip(&rust).filter(|(_, rust)| !shared.contains(rust)) {
            self.items.impls.push(conversion(ident, variant, rust));
        }
        let variants = union.variants.iter().zip(idents).map(|(variant, ident)| JsonVariant {
            ident: ident.clone(),
            codec: self.codec(&variant.ty),
            kinds: variant.kinds,
            tags: variant.tags.clone(),
        });
        JsonShape::Union {
            variants: variants.collect(),
            discriminator: union.discriminator.clone(),
            keyword: union.keyword,
        }
    }

    fn tuple(&mut self, site: Site<'_>, positions: &[Ty], required: usize, rest: Option<&Ty>) -> JsonShape {
        let (heading, ident) = (self.heading(&site, &BASIC, &[]), site.ident);
        let fields = positions.iter().enumerate().map(|(index, ty)| {
            let rust = self.rust(ty, Some(site.id));
            if index < required { rust } else { rust!("::core::option::Option<{rust}>", rust) }
        });
        let last = rest.map(|ty| rust!("::std::vec::Vec<{item}>", item = self.rust(ty, None)));
        let fields = list(fields.chain(last).map(|ty| rust!("pub {ty}", ty)));
        self.items.declarations.push(rust!("{heading}\npub struct {ident}({fields});", heading, ident, fields));
        JsonShape::Tuple {
            positions: positions.iter().map(|ty| self.codec(ty)).collect(),
            required,
            rest: rest.map(|ty| self.codec(ty)),
        }
    }
}
