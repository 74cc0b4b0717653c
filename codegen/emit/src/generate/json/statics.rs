//! The private module of what the types of all namespaces share: patterns, formats, rules and schemas.

use std::collections::BTreeSet;

use eventsmith_schema::json_schema::shape::{Body, RuleId, Shapes, Ty};

use crate::names::Ident;
use crate::rust::{Rust, lines, rust};

pub(in crate::generate) const SHARED_MODULE: Rust = Rust::ours("eventsmith_json");

pub(in crate::generate) struct Statics<'a> {
    shapes: &'a Shapes,
    /// In order, each once.
    patterns: Vec<&'a str>,
    formats: BTreeSet<&'a str>,
}

impl<'a> Statics<'a> {
    pub fn of(shapes: &'a Shapes) -> Self {
        let (mut patterns, mut formats) = (BTreeSet::new(), BTreeSet::new());
        for shape in &shapes.named {
            if let Body::Struct(_, Some(others)) = &shape.body {
                patterns.extend(others.names.as_deref());
            }
            for ty in shape.body.parts().into_iter().flat_map(|ty| std::iter::successors(Some(ty), |ty| ty.inner())) {
                match ty {
                    Ty::Map(entries, _) => patterns.extend(entries.names.as_deref()),
                    Ty::Text(_, checks) => {
                        patterns.extend(checks.pattern.as_deref());
                        formats.extend(checks.format.as_deref());
                    }
                    _ => {}
                }
            }
        }
        Self { shapes, patterns: patterns.into_iter().collect(), formats }
    }

    /// A reference to the pattern that was written as `source`.
    pub(super) fn pattern(&self, source: &str) -> Rust {
        rust!("&schemas::PATTERN_{number}", number = self.patterns.partition_point(|known| *known <= source))
    }

    /// The module, if there is any JSON type.
    pub fn module(&self) -> Option<Rust> {
        let Shapes { named, rules, definitions } = self.shapes;
        let patterns = self.patterns.iter().zip(1usize..).map(|(source, number)| {
            rust!("pub static PATTERN_{number}: json::Pattern = json::Pattern::new({source});", number, source)
        });
        let formats = self.formats.iter().map(|name| {
            rust!("pub static {ident}: json::Format = json::Format::new({name});", ident = format_ident(name), name)
        });
        let rules = rules.iter().zip(1usize..).map(|(schema, number)| {
            rust!(
                "pub static RULE_{number}: json::Rule = json::Rule::new(&DEFINITIONS, {schema});",
                number,
                schema = Rust::json(schema)
            )
        });
        let definitions =
            definitions.iter().map(|(name, schema)| rust!("({name}, {schema}),", name, schema = Rust::json(schema)));
        (!named.is_empty()).then(|| {
            rust!(
                "#[rustfmt::skip]
                #[allow(dead_code)]
                mod {SHARED_MODULE} {{
                    use ::eventsmith::json;
                    {statics}
                    pub static DEFINITIONS: json::Definitions = json::Definitions(&[
                        {definitions}
                    ]);
                }}",
                statics = lines(patterns.chain(formats).chain(rules)),
                definitions = lines(definitions),
                SHARED_MODULE,
            )
        })
    }
}

fn format_ident(format: &str) -> Ident {
    Ident::new(format.to_uppercase().replace('-', "_"))
}

/// A reference to the format of this name.
pub(super) fn format(name: &str) -> Rust {
    rust!("&schemas::{ident}", ident = format_ident(name))
}

pub(super) fn rule(id: RuleId) -> Rust {
    rust!("schemas::RULE_{number}", number = id + 1)
}
