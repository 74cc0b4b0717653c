//! Gives every type of a JSON Schema its module, its Rust name and the names of its parts.

use std::collections::HashSet;

use eventsmith_schema::json_schema::shape::{Body, Shape, ShapeId, Shapes, Ty, naming};

use crate::generate::boxes;
use crate::generate::layout::{Placed, Scopes, module_of};
use crate::names::{self, Ident, Scope};

/// The field that keeps an open object's other properties.
const OTHERS: &str = "additional_properties";

/// Signs that stand as whole values in lists of operators and the like.
const SIGNS: [(char, &str); 12] = [
    ('<', "Less"),
    ('>', "Greater"),
    ('=', "Equal"),
    ('!', "Not"),
    ('+', "Plus"),
    ('-', "Minus"),
    ('*', "Star"),
    ('/', "Slash"),
    ('%', "Percent"),
    ('~', "Tilde"),
    ('&', "And"),
    ('|', "Or"),
];

#[derive(Default)]
pub(in crate::generate) struct JsonLayout {
    /// For a struct that is open, the last of its parts is the field for its other properties.
    pub placed: Vec<Placed>,
    pub boxed: HashSet<(ShapeId, ShapeId)>,
    /// The types that hold a float, however deep.
    pub with_floats: HashSet<ShapeId>,
}

impl JsonLayout {
    pub fn new(shapes: &Shapes, scopes: &Scopes) -> Self {
        let all = &shapes.named;
        // Roots go first, so that they keep the names by which the lock knows them.
        let mut claimants: Vec<ShapeId> = (0..all.len()).collect();
        claimants.sort_by_key(|&id| all[id].definition.is_none());
        let place = |id: ShapeId| {
            let (shape, module) = (&all[id], module_of(&all[id].name));
            let wanted = [shape.name.short(), &shape.fallback].map(type_name);
            let ident = scopes.within(&module, |scope| {
                scope.claim(wanted.iter().find(|name| scope.is_free(name)).unwrap_or(&wanted[0]))
            });
            (id, Placed { ident, module, view: None, parts: part_names(shape) })
        };
        let mut placed: Vec<(ShapeId, Placed)> = claimants.into_iter().map(place).collect();
        placed.sort_by_key(|(id, _)| *id);
        Self {
            placed: placed.into_iter().map(|(_, placed)| placed).collect(),
            boxed: boxes::find(all.len(), held_inline(all)),
            with_floats: with_floats(all),
        }
    }
}

/// Each holder and a type that it holds with no collection between, and whether that may be absent.
fn held_inline(all: &[Shape]) -> Vec<(bool, ShapeId, ShapeId)> {
    fn held(ty: &Ty) -> Option<(bool, ShapeId)> {
        match ty {
            Ty::Named(id) => Some((false, *id)),
            Ty::Checked(inner, _) => held(inner),
            Ty::Nullable(inner) => held(inner).map(|(_, id)| (true, id)),
            _ => None,
        }
    }
    let mut edges = Vec::new();
    for (holder, shape) in all.iter().enumerate() {
        let parts: Vec<(bool, &Ty)> = match &shape.body {
            Body::Struct(fields, _) => fields.iter().map(|field| (!field.required, &field.ty)).collect(),
            Body::Tuple { positions, .. } => positions.iter().map(|ty| (false, ty)).collect(),
            other => other.parts().into_iter().map(|ty| (true, ty)).collect(),
        };
        edges.extend(parts.into_iter().filter_map(|(is_optional, ty)| {
            held(ty).map(|(is_nullable, id)| (is_optional || is_nullable, holder, id))
        }));
    }
    edges
}

fn with_floats(all: &[Shape]) -> HashSet<ShapeId> {
    let (mut holders, mut waiting): (Vec<Vec<ShapeId>>, Vec<ShapeId>) = (vec![Vec::new(); all.len()], Vec::new());
    for (holder, shape) in all.iter().enumerate() {
        for ty in shape.body.parts() {
            match ty.innermost() {
                Ty::Named(id) => holders[*id].push(holder),
                Ty::Number(checks) if checks.is_float => waiting.push(holder),
                _ => {}
            }
        }
    }
    let mut found = HashSet::new();
    while let Some(id) = waiting.pop() {
        if found.insert(id) {
            waiting.extend(&holders[id]);
        }
    }
    found
}

/// Unlike an Avro name, this may keep a `_` between two numbers, and may start with one.
fn type_name(words: &str) -> String {
    let name = naming::camel(words);
    names::spellable(if name.starts_with(char::is_numeric) { format!("V{name}") } else { name }, "Unnamed")
}

fn variant_name(text: &str) -> String {
    let sign = |letter: char| SIGNS.iter().find(|(sign, _)| *sign == letter).map(|(_, name)| *name);
    match text.chars().map(sign).collect::<Option<String>>() {
        Some(spelt) => {
            if spelt.is_empty() {
                "Empty".to_owned()
            } else {
                spelt
            }
        }
        None if text.contains(char::is_lowercase) => type_name(text),
        None => type_name(&text.to_lowercase()),
    }
}

fn part_names(shape: &Shape) -> Vec<Ident> {
    let mut scope = Scope::default();
    let wanted: Vec<String> = match &shape.body {
        Body::Struct(fields, others) => fields
            .iter()
            .map(|field| names::snake(&field.name))
            .chain(others.as_ref().map(|_| OTHERS.to_owned()))
            .collect(),
        Body::Enum(symbols) => symbols.iter().map(|(symbol, _)| variant_name(symbol)).collect(),
        Body::Union(union) => union.variants.iter().map(|variant| variant_name(&variant.name)).collect(),
        Body::Tuple { .. } | Body::Newtype(_) => Vec::new(),
    };
    wanted.iter().map(|name| scope.claim(name)).collect()
}
