//! Lowers each Avro type to its Rust declarations and to the description of its codec.

use std::collections::HashSet;

use eventsmith_schema::avro::{Body, Field, Kind, Node, TypeId};

use super::defaults;
use super::docs::rustdoc;
use super::enums::symbol_methods;
use super::layout::Layout;
use super::ty::Ty;
use crate::emit::{Branch, Content, Member, Paths, Shape, TypeImpls, conversion};
use crate::names::{self, Ident, Scope};
use crate::rust::{Rust, lines, list, rust};

/// The code of one type: what users read, and the codecs.
#[derive(Default)]
pub(super) struct Items {
    pub declarations: Vec<Rust>,
    pub impls: Vec<Rust>,
}

pub(super) struct Lowering<'a> {
    pub layout: &'a Layout<'a>,
    pub here: &'a [String],
    pub items: &'a mut Items,
    pub paths: &'a Paths,
}

/// Where a type is used.
#[derive(Clone, Copy)]
struct Site<'a> {
    /// What a union there would be called.
    name: &'a dyn Fn() -> String,
    /// The record that holds it with no collection between, and so may need a box.
    holder: Option<TypeId>,
    pii: bool,
}

/// What every type derives besides serde's traits, and what a plain enum or a fixed adds.
pub(super) const BASIC: [&str; 3] = ["Clone", "Debug", "PartialEq"];
pub(super) const VALUE_LIKE: [&str; 8] = ["Clone", "Copy", "Debug", "PartialEq", "Eq", "Hash", "PartialOrd", "Ord"];

impl Lowering<'_> {
    pub fn named(&mut self, id: TypeId) {
        let (types, placed) = (self.layout.types(), &self.layout[id]);
        let (named, node, ident) = (&types[id], types.node(id), &placed.ident);
        let doc = rustdoc(named.doc.as_deref());
        let shape = match &named.body {
            Body::Record(fields) => self.record(id, fields, doc),
            Body::Enum { symbols, default } => self.symbols(id, symbols, *default, doc),
            Body::Fixed { logical: Some(_), .. } => {
                let rust = Ty::scalar(&node, types).owned();
                return self.items.declarations.push(rust!("{doc}pub type {ident} = {rust};", doc, ident, rust));
            }
            Body::Fixed { size, .. } => {
                self.items.declarations.push(rust!(
                    "{doc}{derives}
                    pub struct {ident}(
                        {serde}pub [u8; {size}],
                    );",
                    serde = self.serde(rust!(r#"with = "::eventsmith::wire::serde_fixed""#)),
                    doc,
                    ident,
                    size,
                    derives = self.derives(&VALUE_LIKE, &node, &[]),
                ));
                let codec = rust!("{wire}::Fixed<{size}>", wire = self.paths.wire, size);
                Shape::Newtype { inner: rust!("[u8; {size}]", size), codec }
            }
        };
        self.implement(ident, placed.view.clone(), shape, &node);
    }

    /// A file whose schema has no name, such as an array, gives a type named after the file.
    pub fn unnamed(&mut self, file_stem: &str, node: &Node) {
        let ident = self.layout.scopes.claim(self.here, &names::camel(file_stem));
        let ty = self.ty(node, Site { name: &|| format!("{ident}Value"), holder: None, pii: false });
        let (derives, inner) = (self.derives(&BASIC, node, &[]), ty.owned());
        self.items.declarations.push(rust!(
            "{derives}\n{serde}pub struct {ident}(pub {inner});",
            serde = self.serde(rust!("transparent")),
            derives,
            ident,
            inner
        ));
        self.implement(&ident, None, Shape::Newtype { inner, codec: ty.codec(&self.paths.wire) }, node);
    }

    fn implement(&mut self, ident: &Ident, view: Option<Ident>, shape: Shape, node: &Node) {
        let describe = self.describe(node, &rust!("Self"));
        let keyed = matches!(node.kind, Kind::Enum(_) | Kind::Fixed(_));
        self.items.impls.push(TypeImpls { ident: ident.clone(), shape, describe, view, keyed }.emit(self.paths));
    }

    /// Statements that write the schema of `node`, whose codec is `codec`.
    fn describe(&self, node: &Node, codec: &Rust) -> Rust {
        let (types, wire) = (self.layout.types(), &self.paths.wire);
        let (template, references) = types.template(node);
        let holes = references.into_iter().map(|id| {
            let node = types.node(id);
            // A fixed with a logical type is only an alias, and cannot describe itself.
            if node.logical.is_some() {
                let describe = self.describe(&node, &Ty::scalar(&node, types).codec(wire));
                return rust!("|schema| {{\n{describe}\n}}", describe);
            }
            let path = self.layout[id].path(self.here);
            rust!("{wire}::describe::<{path}>", wire, path)
        });
        let (template, holes) = (Rust::json(&template), list(holes));
        match node.id().map(|id| &types[id].name) {
            Some(name) => {
                let name = if name.namespace().is_empty() { format!(".{name}") } else { name.to_string() };
                rust!(
                    "let name = {name};
                    let json = {template};
                    schema.named::<{codec}>(name, json, &[{holes}])",
                    name,
                    template,
                    codec,
                    holes,
                )
            }
            None => rust!("let json = {template};\nschema.fill(json, &[{holes}])", template, holes),
        }
    }

    fn derives(&self, own: &[&'static str], node: &Node, implemented: &[&str]) -> Rust {
        let has_floats = || self.layout.contains(node, |node| matches!(node.kind, Kind::Float | Kind::Double));
        let serde = self.serde(rust!(r#"crate = "::eventsmith::serde""#)).map(|setting| {
            rust!("#[derive(::eventsmith::serde::Serialize, ::eventsmith::serde::Deserialize)]\n{setting}", setting)
        });
        rust!("{derives}\n{serde}", derives = self.layout.derives(own, implemented, &has_floats), serde)
    }

    /// A line that gives serde `settings`, if there are any and types have its traits.
    fn serde(&self, settings: Rust) -> Option<Rust> {
        (self.layout.project.config.rust.serde && !settings.is_empty())
            .then(|| rust!("#[serde({settings})]\n", settings))
    }

    fn ty(&mut self, node: &Node, site: Site<'_>) -> Ty {
        let layout = self.layout;
        let text = layout.text_type();
        let marked = |ty: Ty| if site.pii { Ty::Pii(Box::new(ty)) } else { ty };
        let mut inside = |inner: &Node, suffix: &str| {
            Box::new(self.ty(inner, Site { name: &|| (site.name)() + suffix, holder: None, ..site }))
        };
        match (&node.kind, node.logical) {
            (Kind::String, None) => marked(Ty::Text(text)),
            (Kind::Bytes, None) => marked(Ty::Bytes),
            (Kind::Array(items), _) => Ty::Array(inside(items, "Item")),
            (Kind::Map(values), _) => Ty::Map(text, inside(values, "Value")),
            (Kind::Record(id) | Kind::Enum(id) | Kind::Fixed(id), None) => {
                let view = layout[*id].view.as_ref().map(|view| layout[*id].path_to(view, self.here));
                let named = Ty::Named { path: layout[*id].path(self.here), view };
                if site.holder.is_some_and(|holder| layout.boxed.contains(&(holder.index(), id.index()))) {
                    Ty::Boxed(Box::new(named))
                } else {
                    named
                }
            }
            (Kind::Union(all), _) => {
                let branches: Vec<&Node> = all.iter().filter(|branch| !branch.is_null()).collect();
                match (branches.as_slice(), node.null_branch()) {
                    ([], Some(_)) => Ty::Only(Box::new(self.ty(&all[0], site))),
                    ([only], None) => Ty::Only(Box::new(self.ty(only, site))),
                    ([only], Some(null)) => Ty::Option(Box::new(self.ty(only, site)), null),
                    (_, Some(null)) => {
                        let others = Node::new(Kind::Union(branches.into_iter().cloned().collect()), node.span);
                        Ty::Option(Box::new(self.union(&others, site)), null)
                    }
                    (_, None) => self.union(node, site),
                }
            }
            _ => Ty::scalar(node, layout.types()),
        }
    }

    fn record(&mut self, id: TypeId, fields: &[Field], doc: Rust) -> Shape {
        let placed = &self.layout[id];
        let (ident, parts) = (&placed.ident, &placed.parts);
        // The record stands before the unions that its fields bring.
        let earlier = std::mem::take(&mut self.items.declarations);
        let site_name = |part: &Ident| {
            format!("{}{}", ident.plain().trim_end_matches('_'), names::camel(part.plain()).trim_matches('_'))
        };
        let tys: Vec<Ty> = fields
            .iter()
            .zip(parts)
            .map(|(field, part)| {
                self.ty(&field.node, Site { name: &|| site_name(part), holder: Some(id), pii: field.pii })
            })
            .collect();
        let unions = std::mem::replace(&mut self.items.declarations, earlier);

        let constructor = defaults::constructor(self.layout, id, &tys);
        let docs: Vec<Rust> = fields.iter().map(|field| rustdoc(field.doc.as_deref())).collect();
        let declared = (0..fields.len()).map(|index| {
            let (Field { name, aliases, .. }, part) = (&fields[index], &parts[index]);
            let rename = (part.plain() != name).then(|| rust!("rename = {name}", name));
            let aliases = aliases.iter().filter(|alias| fields.iter().all(|other| other.name != **alias));
            let settings = rename.into_iter().chain(aliases.map(|alias| rust!("alias = {alias}", alias)));
            let settings = Rust::joined(settings.chain(constructor.serde_default(index)), ", ");
            let serde = self.serde(settings);
            rust!("{doc}{serde}pub {part}: {ty},", doc = docs[index], serde, part, ty = constructor.parts[index].ty)
        });
        let implemented: &[&str] = if constructor.implements_default() { &["Default"] } else { &[] };
        let derives = self.derives(&BASIC, &self.layout.types().node(id), implemented);
        self.items.declarations.extend([
            rust!("{doc}{derives}\npub struct {ident} {{\n{fields}\n}}", doc, derives, ident, fields = lines(declared)),
            constructor.emit(),
        ]);
        if let Some(view) = &placed.view {
            let fields = || parts.iter().zip(&tys);
            let borrowed = fields()
                .zip(&docs)
                .map(|((part, ty), doc)| rust!("{doc}pub {part}: {ty},", doc, part, ty = ty.borrowed()));
            let copies = fields()
                .map(|(part, ty)| rust!("{part}: {copy},", part, copy = ty.copy_of(rust!("self.{part}", part))));
            let declaration = rust!("struct {view}<'a> {{\n{fields}\n}}", view, fields = lines(borrowed));
            self.view(ident, view, declaration, rust!("{ident} {{\n{copies}\n}}", ident, copies = lines(copies)));
        }
        self.items.declarations.extend(unions);
        Shape::Record(
            parts
                .iter()
                .zip(&tys)
                .map(|(part, ty)| Member { ident: part.clone().into(), codec: Some(ty.codec(&self.paths.wire)) })
                .collect(),
        )
    }

    fn view(&mut self, owned: &Ident, view: &Ident, declaration: Rust, copy: Rust) {
        self.items.declarations.push(rust!(
            "/// A [`{owned}`] that borrows from the bytes it was decoded from.
            #[derive(Clone, Debug, PartialEq)]
            pub {declaration}",
            owned,
            declaration,
        ));
        self.items.impls.push(rust!(
            "impl<'a> ::eventsmith::View<'a> for {view}<'a> {{
                type Owned = {owned};
                #[inline]
                fn into_owned(self) -> {owned} {{
                    {copy}
                }}
            }}",
            view,
            owned,
            copy,
        ));
    }

    fn symbols(&mut self, id: TypeId, symbols: &[String], default: Option<usize>, doc: Rust) -> Shape {
        let (ident, variants) = (&self.layout[id].ident, &self.layout[id].parts);
        let own: Vec<&str> = VALUE_LIKE.into_iter().chain(default.map(|_| "Default")).collect();
        let derives = self.derives(&own, &self.layout.types().node(id), &[]);
        let declared = lines(variants.iter().zip(symbols).enumerate().map(|(index, (variant, symbol))| {
            let mark = (default == Some(index)).then(|| rust!("#[default]\n"));
            rust!("{mark}{serde}{variant},", mark, serde = self.serde(rust!("rename = {symbol}", symbol)), variant)
        }));
        self.items.declarations.push(rust!(
            "{doc}{derives}\npub enum {ident} {{\n{declared}\n}}",
            doc,
            derives,
            ident,
            declared
        ));
        symbol_methods(ident, variants, symbols, self.items);
        Shape::Enum(variants.iter().cloned().zip(symbols.iter().cloned()).collect())
    }

    /// Declares an enum for `node`, a union with no null.
    fn union(&mut self, node: &Node, site: Site<'_>) -> Ty {
        let (layout, branches) = (self.layout, node.children());
        let ident = layout.scopes.claim(self.here, &(site.name)());
        let view = layout.has_view(node).then(|| layout.scopes.claim(self.here, &format!("{ident}Ref")));
        let tys: Vec<Ty> =
            branches.iter().map(|branch| self.ty(branch, Site { name: &|| ident.to_string(), ..site })).collect();
        let mut scope = Scope::default();
        let variant = |branch: &Node| match branch.id() {
            Some(id) => layout[id].ident.to_string(),
            None => names::camel(branch.logical.map_or(branch.kind.word(), |logical| logical.name())),
        };
        let variants: Vec<Ident> = branches.iter().map(|branch| scope.claim(&variant(branch))).collect();
        let owned: Vec<Rust> = tys.iter().map(Ty::owned).collect();
        let declared = branches.iter().zip(&variants).zip(&owned).map(|((branch, variant), owned)| {
            rust!(
                "{serde}{variant}({owned}),",
                serde = self.serde(rust!("rename = {tag}", tag = layout.types().branch_name(branch))),
                variant,
                owned
            )
        });
        self.items.declarations.push(rust!(
            "{doc}{derives}\npub enum {ident} {{\n{declared}\n}}",
            doc = rustdoc(Some(&format!("The union `{}`.", layout.types().describe(node)))),
            derives = self.derives(&BASIC, node, &[]),
            declared = lines(declared),
            ident,
        ));

        // Two branches can share a Rust type, as a UUID in a string and in a fixed do.
        let mut convertible = HashSet::new();
        for (variant, owned) in variants.iter().zip(&owned).filter(|(_, owned)| convertible.insert(*owned)) {
            self.items.impls.push(conversion(&ident, variant, owned));
        }
        if let Some(view) = &view {
            let branches = || variants.iter().zip(&tys);
            let borrowed =
                lines(branches().map(|(variant, ty)| rust!("{variant}({ty}),", variant, ty = ty.borrowed())));
            let copies = lines(branches().map(|(variant, ty)| {
                rust!(
                    "Self::{variant}(value) => {ident}::{variant}({copy}),",
                    variant,
                    ident,
                    copy = ty.copy_of(rust!("value"))
                )
            }));
            let declaration = rust!("enum {view}<'a> {{\n{borrowed}\n}}", view, borrowed);
            self.view(&ident, view, declaration, rust!("match self {{\n{copies}\n}}", copies));
        }
        let lowered = variants
            .into_iter()
            .zip(&tys)
            .map(|(ident, ty)| Branch { ident, content: Content::Value(ty.codec(&self.paths.wire)) });
        let shape = Shape::Union(lowered.collect());
        self.implement(&ident, view.clone(), shape, node);
        Ty::Named { path: ident.into(), view: view.map(Rust::from) }
    }
}
