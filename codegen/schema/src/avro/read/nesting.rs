//! Bounds how deeply types nest through references, so that every later pass may recurse.

use crate::avro::{Field, Node, Types};
use crate::diagnostic::{Code, Diagnostics};
use crate::json::Member;
use crate::limits::SCHEMA_NESTING;

pub(super) fn check<'a>(types: &Types, mains: impl Iterator<Item = &'a Node>, diagnostics: &mut Diagnostics) {
    let mut search = Search { types, seen_in: vec![0; types.named.len()], round: 0 };
    let roots = types.iter().map(|(id, _)| types.node(id)).chain(mains.cloned());
    for root in roots {
        search.round += 1;
        if !search.fits(&root, SCHEMA_NESTING) {
            let message = format!("written out in full, this type is nested more than {SCHEMA_NESTING} levels deep");
            diagnostics.error(Code::LimitExceeded, root.span, message, "flatten it, or make it recursive");
            return;
        }
    }
}

/// Follows references the way printing does: into each type the first time that it is met.
struct Search<'a> {
    types: &'a Types,
    seen_in: Vec<usize>,
    round: usize,
}

impl Search<'_> {
    fn fits(&mut self, node: &Node, levels: usize) -> bool {
        let Some(id) = node.id() else {
            return attributes_fit(&node.attributes, levels)
                && node.children().iter().all(|child| levels > 0 && self.fits(child, levels - 1));
        };
        let first_time = std::mem::replace(&mut self.seen_in[id.0], self.round) != self.round;
        let named = &self.types[id];
        let field_fits = |field: &Field| {
            let mut written = field.default.iter().chain(field.attributes.iter().map(|member| &member.json));
            levels >= 3 && written.all(|json| json.depth() <= levels) && self.fits(&field.node, levels - 3)
        };
        !first_time || (attributes_fit(&named.attributes, levels) && named.fields().iter().all(field_fits))
    }
}

fn attributes_fit(attributes: &[Member], levels: usize) -> bool {
    attributes.iter().all(|member| member.json.depth() <= levels)
}
