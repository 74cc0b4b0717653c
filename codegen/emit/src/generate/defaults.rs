//! What an Avro record's constructor takes, and what it fills in.

use eventsmith_schema::avro::{Field, Kind, Node, TypeId};
use eventsmith_schema::binary::Reader;

use super::constructor::{Constructor, Fallback, Part};
use super::layout::Layout;
use super::ty::Ty;
use crate::emit::{NONE, SOME};
use crate::rust::{Rust, rust};

/// The constructor of the record `id`, whose fields have the types `tys`.
pub(super) fn constructor<'a>(layout: &'a Layout<'a>, id: TypeId, tys: &[Ty]) -> Constructor<'a> {
    let fields = layout.types()[id].fields().iter().zip(&layout[id].parts).zip(tys);
    let parts = fields.map(|((field, ident), ty)| {
        let inner = if let Ty::Option(inner, _) = ty { inner } else { ty };
        Part {
            ident,
            ty: ty.owned(),
            parameter: inner.owned(),
            converts: converts(inner),
            options: usize::from(matches!(ty, Ty::Option(..))),
            fallback: fallback(layout, field, ty),
        }
    });
    Constructor { ident: &layout[id].ident, parts: parts.collect(), methods: Vec::new() }
}

fn converts(ty: &Ty) -> bool {
    match ty {
        Ty::Only(inner) => converts(inner),
        _ => matches!(ty, Ty::Text(_) | Ty::Bytes | Ty::Pii(_) | Ty::Boxed(_)),
    }
}

fn fallback(layout: &Layout<'_>, field: &Field, ty: &Ty) -> Fallback {
    match (&field.default_datum, ty) {
        (Some(datum), _) => literal(layout, &field.node, ty, &mut Reader::new(datum)).unwrap_or_else(|| {
            let (codec, datum) = (ty.codec(&rust!("::eventsmith::wire")), &datum[..]);
            Fallback::Value(rust!("::eventsmith::wire::constant::<{codec}, _>({datum})", codec, datum))
        }),
        (None, Ty::Option(..)) => Fallback::Empty(NONE),
        (None, _) => Fallback::Required,
    }
}

/// The default at `input` as users would write it, where Rust has a way to.
fn literal(layout: &Layout<'_>, node: &Node, ty: &Ty, input: &mut Reader<'_>) -> Option<Fallback> {
    let either =
        |is_empty: bool, value: Rust| Some(if is_empty { Fallback::Empty(value) } else { Fallback::Value(value) });
    match (ty, &node.kind) {
        _ if node.logical.is_some() => None,
        (Ty::Option(inner, null), Kind::Union(branches)) => match input.index().ok()? {
            index if index == *null => either(true, NONE),
            index if branches.len() == 2 => match literal(layout, &branches[index], inner, input)? {
                Fallback::Empty(value) | Fallback::Value(value) => either(false, rust!("{SOME}({value})", SOME, value)),
                Fallback::Required => None,
            },
            _ => None,
        },
        (Ty::Text(_) | Ty::Pii(_), Kind::String) => {
            input.string().ok().and_then(|text| either(text.is_empty(), rust!("{text}.into()", text)))
        }
        (Ty::Array(_) | Ty::Bytes, _) if input.rest() == [0] => either(true, rust!("::std::vec::Vec::new()")),
        (Ty::Map(..), _) if input.rest() == [0] => either(true, rust!("::std::collections::BTreeMap::new()")),
        (_, Kind::Null) => either(true, rust!("()")),
        (_, Kind::Boolean) => input.boolean().ok().and_then(|value| either(!value, rust!("{value}", value))),
        (_, Kind::Int | Kind::Long) => input.long().ok().and_then(|value| either(value == 0, rust!("{value}", value))),
        (_, Kind::Float) => input
            .float()
            .ok()
            .filter(|value| value.is_finite())
            .and_then(|value| either(value.to_bits() == 0, rust!("{value}", value))),
        (_, Kind::Double) => input
            .double()
            .ok()
            .filter(|value| value.is_finite())
            .and_then(|value| either(value.to_bits() == 0, rust!("{value}", value))),
        (Ty::Named { path, .. }, Kind::Enum(id)) => layout[*id]
            .parts
            .get(input.index().ok()?)
            .and_then(|variant| either(false, rust!("{path}::{variant}", path, variant))),
        _ => None,
    }
}
