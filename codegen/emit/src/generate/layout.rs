//! Gives every named type its module and its Rust name.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use eventsmith_schema::avro::{Body, Kind, Name, Named, Node, TypeId, Types};
use eventsmith_schema::project::{Project, Record};

use super::boxes;
use super::json::JsonLayout;
use crate::names::{self, Ident, Scope};
use crate::rust::{Rust, rust};

/// Holds the types that have no namespace, and is re-exported at the top.
pub(super) const NO_NAMESPACE: &str = "no_namespace";

/// A module's path from the top of the file.
pub(super) type Module = Vec<String>;

/// Where a named type is, and what its parts are called.
pub(super) struct Placed {
    pub module: Module,
    pub ident: Ident,
    /// The name of its view, if it has anything to borrow.
    pub view: Option<Ident>,
    /// The names of its fields or variants.
    pub parts: Vec<Ident>,
}

impl Placed {
    /// The path to the type from the module `here`.
    pub fn path(&self, here: &[String]) -> Rust {
        self.path_to(&self.ident, here)
    }

    /// The path to `name`, which is in the type's module, from the module `here`.
    pub fn path_to(&self, name: &Ident, here: &[String]) -> Rust {
        let there = &self.module;
        let shared = here.iter().zip(there).take_while(|(ours, theirs)| ours == theirs).count();
        // A child module may share its name with a crate, or with our `wire`.
        let start = (shared == here.len() && shared < there.len()).then(|| rust!("self"));
        let up = here[shared..].iter().map(|_| rust!("super"));
        let mut path = Rust::default();
        for step in start.into_iter().chain(up).chain(there[shared..].iter().map(|module| Ident::new(module).into())) {
            path.push(step);
            path.push(rust!("::"));
        }
        path.push(name);
        path
    }
}

/// The names taken in each module.
#[derive(Default)]
pub(super) struct Scopes(Mutex<HashMap<Module, Scope>>);

impl Scopes {
    pub fn within<T>(&self, module: &[String], act: impl FnOnce(&mut Scope) -> T) -> T {
        let mut scopes = self.0.lock().expect("naming does not panic");
        match scopes.get_mut(module) {
            Some(scope) => act(scope),
            None => act(scopes.entry(module.to_vec()).or_default()),
        }
    }

    pub fn claim(&self, module: &[String], wanted: &str) -> Ident {
        self.within(module, |scope| scope.claim(wanted))
    }
}

pub(super) struct Layout<'a> {
    pub project: &'a Project,
    /// Every Avro type, by name, so that the order of the files does not show in the code.
    pub in_order: Vec<TypeId>,
    /// The positions of Avro records, and of those that they hold in a box.
    pub boxed: HashSet<(usize, usize)>,
    placed: Vec<Placed>,
    pub json: JsonLayout,
    /// Avro's unions are named last, after the fields that hold them.
    pub scopes: Scopes,
}

pub(super) fn module_of(name: &Name) -> Module {
    match name.namespace() {
        "" => vec![NO_NAMESPACE.to_owned()],
        namespace => namespace.split('.').map(names::snake).collect(),
    }
}

/// Each record and a record that it holds with no collection between, and whether that is in a union.
fn held_inline(types: &Types, in_order: &[TypeId]) -> Vec<(bool, usize, usize)> {
    let mut edges = Vec::new();
    for &holder in in_order {
        for field in types[holder].fields() {
            let is_union = matches!(field.node.kind, Kind::Union(_));
            let direct = if is_union { field.node.children() } else { std::slice::from_ref(&field.node) };
            let records = direct.iter().filter(|node| matches!(node.kind, Kind::Record(_))).filter_map(Node::id);
            edges.extend(records.map(|held| (is_union, holder.index(), held.index())));
        }
    }
    edges
}

impl<'a> Layout<'a> {
    pub fn new(project: &'a Project) -> Self {
        let types = &*project.types;
        let mut in_order: Vec<TypeId> = types.iter().map(|(id, _)| id).collect();
        in_order.sort_by_key(|&id| &types[id].name);
        let unplaced = |(_, named): (TypeId, &Named)| Placed {
            module: module_of(&named.name),
            ident: Ident::new(""),
            view: None,
            parts: part_names(named),
        };
        let mut layout = Self {
            project,
            boxed: boxes::find(in_order.len(), held_inline(types, &in_order)),
            in_order,
            placed: types.iter().map(unplaced).collect(),
            json: JsonLayout::default(),
            scopes: Scopes::default(),
        };

        // In a script with no capitals, a module and a type can want the same name.
        let of_json = project.json.shapes.named.iter().map(|shape| module_of(&shape.name));
        let leaves: HashSet<Module> = layout.placed.iter().map(|placed| placed.module.clone()).chain(of_json).collect();
        let modules: HashSet<&[String]> =
            leaves.iter().flat_map(|module| (1..=module.len()).map(|length| &module[..length])).collect();
        for (name, parent) in modules.into_iter().filter_map(<[String]>::split_last) {
            layout.scopes.claim(parent, name);
        }
        // A type that already has its Rust name keeps it, whatever else comes to be spelt that way.
        let wanted = |id: TypeId| names::type_name(types[id].name.short());
        let mut claimants = layout.in_order.clone();
        claimants.sort_by_cached_key(|&id| wanted(id) != types[id].name.short());
        for &id in &claimants {
            layout.placed[id.index()].ident = layout.scopes.claim(&layout[id].module, &wanted(id));
        }
        layout.json = JsonLayout::new(&project.json.shapes, &layout.scopes);
        for id in claimants {
            if layout.has_view(&types.node(id)) {
                layout.placed[id.index()].view = Some(
                    layout
                        .scopes
                        .claim(&layout[id].module, &format!("{}Ref", layout[id].ident.plain().trim_end_matches('_'))),
                );
            }
        }
        layout
    }

    pub fn types(&self) -> &'a Types {
        &self.project.types
    }

    /// The type that owns a string.
    pub fn text_type(&self) -> Rust {
        if self.project.config.rust.compact_strings {
            rust!("::eventsmith::CompactString")
        } else {
            rust!("::std::string::String")
        }
    }

    pub fn record(&self, record: Record) -> &Placed {
        match record {
            Record::Avro(id) => &self[id],
            Record::Json(id) => &self.json.placed[id],
        }
    }

    /// A derive of `own` and of the user's traits, less those that are `implemented` or that floats rule out.
    pub fn derives(&self, own: &[&'static str], implemented: &[&str], has_floats: &dyn Fn() -> bool) -> Rust {
        let serde: &[&str] = if self.project.config.rust.serde { &["Serialize", "Deserialize"] } else { &[] };
        let wanted = self.project.config.rust.derives.iter().map(|(path, _)| path).filter(|path| {
            let name = path.rsplit("::").next().unwrap_or_default();
            let is_present = [own, implemented, serde].iter().any(|names| names.contains(&name));
            !(is_present || matches!(name, "Eq" | "Hash" | "Ord") && has_floats())
        });
        let wanted = wanted.map(|path| Rust::joined(path.split("::").map(Ident::new), "::"));
        rust!("#[derive({all})]", all = Rust::joined(own.iter().copied().map(Rust::ours).chain(wanted), ", "))
    }

    /// Whether `test` holds for `node` or for any type inside it.
    pub fn contains(&self, node: &Node, test: impl Fn(&Node) -> bool + Copy) -> bool {
        fn written(node: &Node, test: impl Fn(&Node) -> bool + Copy) -> bool {
            test(node) || node.children().iter().any(|child| written(child, test))
        }
        let in_fields = |id: TypeId| self.types()[id].fields().iter().any(|field| written(&field.node, test));
        written(node, test)
            || node.id().is_some_and(in_fields)
            || self.types().reachable(node).into_iter().any(in_fields)
    }

    pub fn has_view(&self, node: &Node) -> bool {
        self.project.config.rust.views
            && self.contains(node, |node| {
                matches!(node.kind, Kind::String | Kind::Bytes | Kind::Map(_)) && node.logical.is_none()
            })
    }
}

impl std::ops::Index<TypeId> for Layout<'_> {
    type Output = Placed;

    fn index(&self, id: TypeId) -> &Placed {
        &self.placed[id.index()]
    }
}

fn part_names(named: &Named) -> Vec<Ident> {
    let mut scope = Scope::default();
    match &named.body {
        Body::Record(fields) => fields.iter().map(|field| scope.claim(&names::snake(&field.name))).collect(),
        _ => named.symbols().iter().map(|symbol| scope.claim(&names::camel(symbol))).collect(),
    }
}
