//! What an Avro schema is, once read and linked.

use std::collections::{HashMap, HashSet};
use std::ops::Index;
use std::sync::Arc;

use super::{Logical, Name};
use crate::json::{Json, Member};
use crate::source::Span;

/// One named type among [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(pub(super) usize);

impl TypeId {
    /// The type's position in [`Types::iter`].
    pub fn index(self) -> usize {
        self.0
    }
}

/// A type in the place where it is used.
#[derive(Clone, Debug)]
pub struct Node {
    /// The underlying type.
    pub kind: Kind,
    /// Its logical type, if one applies.
    pub logical: Option<Logical>,
    /// Attributes beyond the structure, as written.
    pub attributes: Vec<Member>,
    /// Where it was written.
    pub span: Span,
}

/// Avro's types.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the variants are Avro's own type names")]
pub enum Kind {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Array(Box<Node>),
    Map(Box<Node>),
    Union(Vec<Node>),
    Record(TypeId),
    Enum(TypeId),
    Fixed(TypeId),
}

impl Kind {
    /// The primitive type called `name`.
    pub fn primitive(name: &str) -> Option<Self> {
        Some(match name {
            "null" => Self::Null,
            "boolean" => Self::Boolean,
            "int" => Self::Int,
            "long" => Self::Long,
            "float" => Self::Float,
            "double" => Self::Double,
            "bytes" => Self::Bytes,
            "string" => Self::String,
            _ => return None,
        })
    }

    /// Avro's word for this kind.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Bytes => "bytes",
            Self::String => "string",
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Union(_) => "union",
            Self::Record(_) => "record",
            Self::Enum(_) => "enum",
            Self::Fixed(_) => "fixed",
        }
    }
}

impl Node {
    /// A type with no attributes.
    pub fn new(kind: Kind, span: Span) -> Self {
        Self { kind, logical: None, attributes: Vec::new(), span }
    }

    /// The named type that this is.
    pub fn id(&self) -> Option<TypeId> {
        match self.kind {
            Kind::Record(id) | Kind::Enum(id) | Kind::Fixed(id) => Some(id),
            _ => None,
        }
    }

    /// The types written directly inside this one: items, values or branches.
    pub fn children(&self) -> &[Self] {
        match &self.kind {
            Kind::Array(inner) | Kind::Map(inner) => std::slice::from_ref(inner),
            Kind::Union(branches) => branches,
            _ => &[],
        }
    }

    /// Whether this is the type `null`.
    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    /// The position of `null`, if this is a union that has it.
    pub fn null_branch(&self) -> Option<usize> {
        match &self.kind {
            Kind::Union(branches) => branches.iter().position(Self::is_null),
            _ => None,
        }
    }

    /// Calls `visit` for each named type that this mentions, without looking inside them.
    pub fn each_named(&self, visit: &mut impl FnMut(TypeId)) {
        self.id().into_iter().for_each(&mut *visit);
        self.children().iter().for_each(|child| child.each_named(visit));
    }
}

/// A record, an enum or a fixed.
#[derive(Clone, Debug)]
pub struct Named {
    /// Its full name.
    pub name: Name,
    /// Names that it had before.
    pub aliases: Vec<Name>,
    /// Its documentation.
    pub doc: Option<String>,
    /// Attributes beyond the structure, such as `x-event`, as written.
    pub attributes: Vec<Member>,
    /// What it holds.
    pub body: Body,
    /// Where its name was written.
    pub span: Span,
}

/// What a named type holds.
#[derive(Clone, Debug)]
pub enum Body {
    /// Fields, in order.
    Record(Vec<Field>),
    /// One of some symbols.
    Enum {
        /// The symbols, in order.
        symbols: Vec<String>,
        /// The symbol that stands for those which a reader does not know.
        default: Option<usize>,
    },
    /// A set number of bytes.
    Fixed {
        /// How many.
        size: usize,
        /// Their meaning.
        logical: Option<Logical>,
    },
}

impl Named {
    /// A record's fields. Other types have none.
    pub fn fields(&self) -> &[Field] {
        if let Body::Record(fields) = &self.body { fields } else { &[] }
    }

    /// An enum's symbols. Other types have none.
    pub fn symbols(&self) -> &[String] {
        if let Body::Enum { symbols, .. } = &self.body { symbols } else { &[] }
    }

    /// A fixed's size. It is 0 for other types.
    pub fn size(&self) -> usize {
        if let Body::Fixed { size, .. } = self.body { size } else { 0 }
    }
}

/// One field of a record.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Names that it had before.
    pub aliases: Vec<String>,
    /// Its documentation.
    pub doc: Option<String>,
    /// Its type.
    pub node: Node,
    /// Its default, as written.
    pub default: Option<Json>,
    /// Its default, encoded, if that is a value of its type.
    pub default_datum: Option<Vec<u8>>,
    /// Whether it is personal data.
    pub pii: bool,
    /// Attributes beyond the structure, as written.
    pub attributes: Vec<Member>,
    /// Where its name was written.
    pub span: Span,
}

/// Named types that may refer to one another.
#[derive(Clone, Debug, Default)]
pub struct Types {
    pub(super) named: Vec<Named>,
    pub(super) by_name: HashMap<Name, TypeId>,
}

impl Types {
    /// The type with this full name.
    pub fn find(&self, full_name: &str) -> Option<TypeId> {
        self.by_name.get(full_name).copied()
    }

    /// Every type, in the order defined.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (TypeId, &Named)> {
        self.named.iter().enumerate().map(|(index, named)| (TypeId(index), named))
    }

    /// A use of the type `id`.
    pub fn node(&self, id: TypeId) -> Node {
        let (kind, logical) = match self[id].body {
            Body::Record(_) => (Kind::Record(id), None),
            Body::Enum { .. } => (Kind::Enum(id), None),
            Body::Fixed { logical, .. } => (Kind::Fixed(id), logical),
        };
        Node { logical, ..Node::new(kind, self[id].span) }
    }

    /// The named types that `node` uses at any depth, itself included.
    pub fn reachable(&self, node: &Node) -> Vec<TypeId> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        node.each_named(&mut |id| found.extend(seen.insert(id).then_some(id)));
        let mut next = 0;
        while let Some(&id) = found.get(next) {
            for field in self[id].fields() {
                field.node.each_named(&mut |id| found.extend(seen.insert(id).then_some(id)));
            }
            next += 1;
        }
        found
    }

    /// Whether any field of `node`, at any depth, is personal data.
    pub fn has_pii(&self, node: &Node) -> bool {
        self.reachable(node).into_iter().any(|id| self[id].fields().iter().any(|field| field.pii))
    }

    /// The types among `ids` that no other of them uses. Of types that only use one another, the
    /// first by name stands for all.
    pub fn outermost(&self, ids: &[TypeId]) -> Vec<TypeId> {
        let mut used = HashSet::new();
        for &id in ids {
            for field in self[id].fields() {
                field.node.each_named(&mut |inner| used.extend((inner != id).then_some(inner)));
            }
        }
        let mut candidates = ids.to_vec();
        candidates.sort_by_key(|&id| (used.contains(&id), !matches!(self[id].body, Body::Record(_)), &self[id].name));
        let mut covered = HashSet::new();
        candidates.retain(|&id| {
            let is_new = !covered.contains(&id);
            if is_new {
                covered.extend(self.reachable(&self.node(id)));
            }
            is_new
        });
        candidates
    }

    /// What tells `node` from the other branches of a union: a full name, or Avro's word.
    pub fn branch_name<'a>(&'a self, node: &Node) -> &'a str {
        node.id().map_or(node.kind.word(), |id| self[id].name.full())
    }

    /// A short phrase for `node`, in the manner of Avro IDL.
    pub fn describe(&self, node: &Node) -> String {
        let inner = || node.children().iter().map(|child| self.describe(child)).collect::<Vec<_>>().join(", ");
        match (&node.kind, node.logical) {
            (Kind::Fixed(id), Some(logical)) => format!("{logical} in fixed({})", self[*id].size()),
            (_, Some(logical)) => logical.to_string(),
            (Kind::Array(_) | Kind::Map(_), _) => format!("{}<{}>", node.kind.word(), inner()),
            (Kind::Union(_), _) => format!("[{}]", inner()),
            _ => node.id().map_or(node.kind.word(), |id| self[id].name.short()).to_owned(),
        }
    }

    /// The fields of record `id`, to mark them from settings.
    #[cfg(feature = "project")]
    pub(crate) fn fields_mut(&mut self, id: TypeId) -> &mut [Field] {
        if let Body::Record(fields) = &mut self.named[id.0].body { fields } else { &mut [] }
    }
}

impl Index<TypeId> for Types {
    type Output = Named;

    #[inline]
    fn index(&self, id: TypeId) -> &Named {
        &self.named[id.0]
    }
}

/// A type, with all the types that it refers to. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Schema {
    types: Arc<Types>,
    root: Arc<Node>,
}

impl Schema {
    /// The schema of `root`, whose references are among `types`.
    pub fn new(types: Arc<Types>, root: Node) -> Self {
        Self { types, root: Arc::new(root) }
    }

    /// The schema of the named type `id`.
    pub fn of(types: &Arc<Types>, id: TypeId) -> Self {
        Self::new(Arc::clone(types), types.node(id))
    }

    /// The types that references point to.
    #[inline]
    pub fn types(&self) -> &Arc<Types> {
        &self.types
    }

    /// The outermost type.
    #[inline]
    pub fn root(&self) -> &Node {
        &self.root
    }

    /// The outermost type, if it has a name.
    pub fn named(&self) -> Option<&Named> {
        self.root.id().map(|id| &self.types[id])
    }

    /// Whether any field, at any depth, is personal data.
    pub fn has_pii(&self) -> bool {
        self.types.has_pii(&self.root)
    }
}
