//! Finds the fewest places at which recursive records need a `Box`.

use std::collections::HashSet;

use eventsmith_schema::avro::{Kind, TypeId, Types};

/// Pairs of a record and a record that it holds in a box. Arrays and maps already allocate, and an
/// optional field is boxed before a required one, which then costs nothing while it is absent.
pub(super) fn find(types: &Types, in_order: &[TypeId]) -> HashSet<(TypeId, TypeId)> {
    let mut edges = Vec::new();
    for &holder in in_order {
        for field in types[holder].fields() {
            let is_union = matches!(field.node.kind, Kind::Union(_));
            let direct = if is_union { field.node.children() } else { std::slice::from_ref(&field.node) };
            edges.extend(direct.iter().filter_map(|node| {
                if let Kind::Record(held) = node.kind { Some((is_union, holder, held)) } else { None }
            }));
        }
    }
    edges.sort_by_key(|&(is_union, ..)| is_union);

    let mut inline: Vec<Vec<TypeId>> = vec![Vec::new(); in_order.len()];
    let mut boxed = HashSet::new();
    for (_, holder, held) in edges {
        if reaches(&inline, held, holder) {
            boxed.insert((holder, held));
        } else {
            inline[holder.index()].push(held);
        }
    }
    boxed
}

fn reaches(inline: &[Vec<TypeId>], from: TypeId, to: TypeId) -> bool {
    let (mut waiting, mut seen) = (vec![from], HashSet::new());
    while let Some(id) = waiting.pop() {
        if id == to {
            return true;
        }
        waiting.extend(inline[id.index()].iter().filter(|&&next| seen.insert(next)));
    }
    false
}
