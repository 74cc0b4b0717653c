//! Marks of personal data: those from the settings, and which types can bear one.

use super::Config;
use crate::avro::{Kind, Node, Types};
use crate::diagnostic::{Code, Diagnostics, suggest};

/// Marks the fields that the settings list, then checks every mark.
pub(super) fn apply(types: &mut Types, config: &Config, diagnostics: &mut Diagnostics) {
    for (name, settings) in &config.overrides {
        let Some(id) = types.find(name.full()) else { continue };
        let fields = types.fields_mut(id);
        for (wanted, span) in &settings.pii {
            match fields.iter_mut().find(|field| field.name == *wanted) {
                Some(field) => field.pii = true,
                None => {
                    let fix = suggest(wanted, fields.iter().map(|field| field.name.as_str()));
                    diagnostics.error(Code::InvalidConfig, *span, format!("`{name}` has no field `{wanted}`"), fix);
                }
            }
        }
    }
    let marked = types.iter().flat_map(|(_, named)| named.fields()).filter(|field| field.pii);
    for field in marked.filter(|field| !field.node.is_broken() && !holds_ciphertext(&field.node)) {
        let message = format!(
            "`{}` is marked as personal data, and {} cannot hold ciphertext",
            field.name,
            types.describe(&field.node)
        );
        diagnostics.error(
            Code::InvalidPii,
            field.span,
            message,
            "make it a plain string or bytes, or mark the fields inside it",
        );
    }
}

/// Plain strings and bytes, also in an array or a map, or beside null.
fn holds_ciphertext(node: &Node) -> bool {
    let mut inner = node.children().iter().filter(|child| !child.is_null());
    match (&node.kind, inner.next(), inner.next()) {
        (Kind::String | Kind::Bytes, ..) => node.logical.is_none(),
        (Kind::Union(branches), ..) if branches.len() != 2 => false,
        (_, Some(only), None) => holds_ciphertext(only),
        _ => false,
    }
}
