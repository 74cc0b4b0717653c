//! Gives every named type its module and its Rust name.

use std::collections::{BTreeMap, HashSet};

use eventsmith_schema::avro::{Body, Kind, Named, Node, TypeId, Types};
use eventsmith_schema::project::Project;
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::boxes;
use crate::names::{self, Scope};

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

pub(super) struct Layout<'a> {
    pub project: &'a Project,
    pub derives: Vec<syn::Path>,
    /// Every type, by name, so that the order of the files does not show in the code.
    pub in_order: Vec<TypeId>,
    pub boxed: HashSet<(TypeId, TypeId)>,
    placed: Vec<Placed>,
    /// The names taken in each module. Unions are named later, after the fields that hold them.
    scopes: std::cell::RefCell<BTreeMap<Module, Scope>>,
}

fn module_of(named: &Named) -> Module {
    match named.name.namespace() {
        "" => vec![NO_NAMESPACE.to_owned()],
        namespace => namespace.split('.').map(names::snake).collect(),
    }
}

impl<'a> Layout<'a> {
    pub fn new(project: &'a Project, derives: Vec<syn::Path>) -> Self {
        let types = &*project.types;
        let mut in_order: Vec<TypeId> = types.iter().map(|(id, _)| id).collect();
        in_order.sort_by_key(|&id| &types[id].name);
        let unplaced = |(_, named): (TypeId, &Named)| Placed {
            module: module_of(named),
            ident: names::ident("Unnamed"),
            view: None,
            parts: part_names(named),
        };
        let placed = types.iter().map(unplaced).collect();
        let mut layout = Self {
            project,
            derives,
            boxed: boxes::find(types, &in_order),
            in_order,
            placed,
            scopes: Default::default(),
        };

        // In a script with no capitals, a module and a type can want the same name.
        let modules: HashSet<&[String]> = layout
            .placed
            .iter()
            .flat_map(|placed| (1..=placed.module.len()).map(|length| &placed.module[..length]))
            .collect();
        for (name, parent) in modules.into_iter().filter_map(<[String]>::split_last) {
            layout.claim(parent, name);
        }
        // A type that already has its Rust name keeps it, whatever else comes to be spelt that way.
        let wanted = |id: TypeId| names::type_name(types[id].name.short());
        let mut claimants = layout.in_order.clone();
        claimants.sort_by_cached_key(|&id| wanted(id) != types[id].name.short());
        for &id in &claimants {
            layout.placed[id.index()].ident = layout.claim(&layout[id].module, &wanted(id));
        }
        for id in claimants {
            if layout.has_view(&types.node(id)) {
                layout.placed[id.index()].view =
                    Some(layout.claim(
                        &layout[id].module,
                        &format!("{}Ref", layout[id].ident.to_string().trim_end_matches('_')),
                    ));
            }
        }
        layout
    }

    pub fn types(&self) -> &'a Types {
        &self.project.types
    }

    pub fn claim(&self, module: &[String], wanted: &str) -> Ident {
        names::ident(&self.claim_with(module, wanted, &[""]))
    }

    pub fn claim_with(&self, module: &[String], wanted: &str, suffixes: &[&str]) -> String {
        self.scopes.borrow_mut().entry(module.to_vec()).or_default().claim_with(wanted, suffixes)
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

    /// The path to `name`, in the module of the type `id`, from the module `here`.
    pub fn path(&self, id: TypeId, name: &Ident, here: &[String]) -> TokenStream {
        let there = &self[id].module;
        let shared = here.iter().zip(there).take_while(|(ours, theirs)| ours == theirs).count();
        let (up, down) =
            (here[shared..].iter().map(|_| quote!(super)), there[shared..].iter().map(|module| names::ident(module)));
        // A child module may share its name with a crate, or with our `wire`.
        let start = (shared == here.len() && shared < there.len()).then(|| quote!(self::));
        quote!(#start #(#up::)* #(#down::)* #name)
    }

    /// The path to the type `id` from the module `here`.
    pub fn type_path(&self, id: TypeId, here: &[String]) -> TokenStream {
        self.path(id, &self[id].ident, here)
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
