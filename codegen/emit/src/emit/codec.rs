//! A type's codec: straight-line code that writes it, reads it, and reads into it.

use super::key::Keyed;
use super::{DEFAULT, ERR, OK, Paths};
use crate::names::Ident;
use crate::rust::{Rust, lines, rust};

/// A type, as far as its codec cares.
#[derive(Clone, Debug)]
pub struct TypeImpls {
    /// Its name.
    pub ident: Ident,
    /// Its parts.
    pub shape: Shape,
    /// An expression that writes its schema to `schema`.
    pub describe: Rust,
    /// The name of its borrowed view, which has the same parts.
    pub view: Option<Ident>,
    /// Whether it may be part of a key.
    pub keyed: bool,
}

/// The kinds of type.
#[derive(Clone, Debug)]
pub enum Shape {
    /// A struct with named fields.
    Record(Vec<Member>),
    /// An enum of unit variants, each with its symbol.
    Enum(Vec<(Ident, String)>),
    /// An enum with a variant for each branch.
    Union(Vec<Branch>),
    /// A tuple struct that is written as what it holds.
    Newtype {
        /// The type inside.
        inner: Rust,
        /// Its codec.
        codec: Rust,
    },
}

/// A named field.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its name.
    pub ident: Rust,
    /// Its codec. A field with none is not written, and is read as its `Default`.
    pub codec: Option<Rust>,
}

/// A variant of a union.
#[derive(Clone, Debug)]
pub struct Branch {
    /// Its name.
    pub ident: Ident,
    /// What it holds.
    pub content: Content,
}

/// What a union's variant holds.
#[derive(Clone, Debug)]
pub enum Content {
    /// One value, with this codec.
    Value(Rust),
    /// The fields of a record.
    Fields(Vec<Member>),
}

impl TypeImpls {
    /// Every impl that the type needs.
    pub fn emit(&self, paths: &Paths) -> Rust {
        let (Self { ident, describe, .. }, Paths { runtime, wire, .. }) = (self, paths);
        let input = rust!("input: &mut {wire}::Reader<'a>, from: impl {wire}::Source<'a>", wire);
        let emitter = Emitter { wire, input, shape: &self.shape };
        let view = self.view.as_ref().map(|view| {
            let read = emitter.read(&rust!("{view}<'a>", view), &rust!("{view}", view));
            rust!("impl<'a> {wire}::Decode<'a, {view}<'a>> for {ident} {{\n{read}\n}}", wire, view, ident, read)
        });
        rust!(
            "impl {wire}::Describe for {ident} {{
                {constants}
                fn describe(schema: &mut {wire}::SchemaText) {{
                    {describe};
                }}
            }}
            impl {wire}::Encode for {ident} {{
                {write}
            }}
            impl<'a> {wire}::Decode<'a> for {ident} {{
                {read}
                {read_into}
            }}
            {view}
            {key}
            impl {wire}::Field for {ident} {{
                type Codec = Self;
                type List = {wire}::Array<Self>;
            }}
            impl {runtime}::Avro for {ident} {{
                #[inline]
                fn descriptor_cell() -> &'static {wire}::DescriptorCell {{
                    static CELL: {wire}::DescriptorCell = {wire}::DescriptorCell::new();
                    &CELL
                }}
            }}",
            wire,
            runtime,
            ident,
            describe,
            view,
            constants = emitter.constants(),
            write = emitter.write(),
            read = emitter.read(&rust!("Self"), &rust!("Self")),
            read_into = emitter.read_into(),
            key = self.keyed.then(|| emitter.key(ident)),
        )
    }
}

struct Emitter<'a> {
    wire: &'a Rust,
    /// The parameters of every method that reads.
    input: Rust,
    shape: &'a Shape,
}

fn written(members: &[Member]) -> impl Iterator<Item = (&Rust, &Rust)> {
    members.iter().filter_map(|member| Some((&member.ident, member.codec.as_ref()?)))
}

impl Emitter<'_> {
    fn constants(&self) -> Rust {
        match self.shape {
            Shape::Union(branches) => rust!("const BRANCHES: usize = {count};", count = branches.len()),
            Shape::Newtype { codec, .. } => rust!(
                "const BRANCHES: usize = <{codec} as {wire}::Describe>::BRANCHES;
                const HAS_NULL: bool = <{codec} as {wire}::Describe>::HAS_NULL;",
                codec,
                wire = self.wire,
            ),
            Shape::Record(_) => rust!("const IS_RECORD: bool = true;"),
            Shape::Enum(_) => Rust::default(),
        }
    }

    fn write(&self) -> Rust {
        let wire = self.wire;
        let writes_nothing = |value: Rust, body: Rust| {
            rust!(
                "#[inline]\nfn write({value}: &Self, _: &mut {wire}::Writer) -> {wire}::Result {{\n{body}\n}}",
                value,
                wire,
                body
            )
        };
        let has_no_value = || writes_nothing(rust!("value"), rust!("match *value {{}}"));
        let (body, branch_body) = match self.shape {
            Shape::Record(members) if written(members).next().is_none() => {
                return writes_nothing(rust!("_"), rust!("{OK}(())", OK));
            }
            Shape::Enum(symbols) if symbols.is_empty() => return has_no_value(),
            Shape::Union(branches) if branches.is_empty() => return has_no_value(),
            Shape::Record(members) => {
                let fields = written(members).map(|(field, codec)| {
                    rust!("{wire}::write::<{codec}, _>(&value.{field}, out)?;", wire, codec, field)
                });
                (rust!("{fields}\n{OK}(())", fields = lines(fields), OK), None)
            }
            Shape::Enum(symbols) => {
                let arms = symbols.iter().enumerate();
                let arms =
                    lines(arms.map(|(index, (variant, _))| rust!("Self::{variant} => {index},", variant, index)));
                (rust!("out.index(match value {{\n{arms}\n}});\n{OK}(())", arms, OK), None)
            }
            Shape::Union(branches) => {
                let arms = lines(branches.iter().enumerate().map(|(index, branch)| self.write_arm(index, branch)));
                (
                    rust!("<Self as {wire}::Encode>::write_branch(value, out, {wire}::NO_NULL)", wire),
                    Some(rust!("match value {{\n{arms}\n}}", arms)),
                )
            }
            Shape::Newtype { codec, .. } => (
                rust!("{wire}::write::<{codec}, _>(&value.0, out)", wire, codec),
                Some(rust!("<{codec} as {wire}::Encode<_>>::write_branch(&value.0, out, null)", codec, wire)),
            ),
        };
        let write_branch = branch_body.map(|body| {
            rust!(
                "#[inline]
                fn write_branch(value: &Self, out: &mut {wire}::Writer, null: usize) -> {wire}::Result {{
                    {body}
                }}",
                wire,
                body,
            )
        });
        rust!(
            "#[inline]
            fn write(value: &Self, out: &mut {wire}::Writer) -> {wire}::Result {{
                {body}
            }}
            {write_branch}",
            wire,
            body,
            write_branch,
        )
    }

    fn write_arm(&self, index: usize, Branch { ident, content }: &Branch) -> Rust {
        let wire = self.wire;
        let (pattern, body) = match content {
            Content::Value(codec) => (rust!("(value)"), rust!("{wire}::write::<{codec}, _>(value, out)", wire, codec)),
            Content::Fields(members) => {
                // A field may be called `out`, so it is bound to a name of our own.
                let fields = || written(members).enumerate();
                let bindings = lines(fields().map(|(at, (field, _))| rust!("{field}: field_{at},", field, at)));
                let writes = fields()
                    .map(|(at, (_, codec))| rust!("{wire}::write::<{codec}, _>(field_{at}, out)?;", wire, codec, at));
                (rust!(" {{\n{bindings}\n..\n}}", bindings), rust!("{writes}\n{OK}(())", writes = lines(writes), OK))
            }
        };
        rust!(
            "Self::{ident}{pattern} => {{
                {wire}::write_index({index}, out, null);
                {body}
            }}",
            ident,
            pattern,
            wire,
            index,
            body,
        )
    }

    /// Statements that read a record into `constructor { … }`, and give it.
    fn read_record(&self, begin: Rust, constructor: &Rust, members: &[Member]) -> Rust {
        let fields = members.iter().map(|Member { ident, codec }| match codec {
            Some(codec) => rust!("{ident}: fields.read::<{codec}, _>()?,", ident, codec),
            None => rust!("{ident}: {DEFAULT},", ident, DEFAULT),
        });
        rust!(
            "let mut fields = {wire}::Fields::{begin}(input, from)?;
            let value = {constructor} {{
                {fields}
            }};
            fields.end()?;
            {OK}(value)",
            wire = self.wire,
            begin,
            constructor,
            fields = lines(fields),
            OK,
        )
    }

    /// The methods that read a `target`, which `constructor` builds: the type itself, or its view.
    fn read(&self, target: &Rust, constructor: &Rust) -> Rust {
        let Self { wire, input, .. } = self;
        let (body, branch_body) = match self.shape {
            Shape::Record(members) => (self.read_record(rust!("begin"), constructor, members), None),
            Shape::Enum(symbols) if symbols.is_empty() => {
                (rust!("from.symbol(input).and({ERR}({wire}::Fault::InvalidSymbol))", ERR, wire), None)
            }
            Shape::Enum(symbols) => {
                let arms = symbols.iter().enumerate().map(|(index, (variant, _))| {
                    rust!("{index} => {OK}({constructor}::{variant}),", index, OK, constructor, variant)
                });
                let body = rust!(
                    "match from.symbol(input)? {{
                        {arms}
                        _ => {ERR}({wire}::Fault::InvalidSymbol),
                    }}",
                    arms = lines(arms),
                    ERR,
                    wire,
                );
                (body, None)
            }
            Shape::Union(branches) if branches.is_empty() => {
                (rust!("from.branch(input).and({ERR}({wire}::Fault::InvalidBranch))", ERR, wire), None)
            }
            Shape::Union(branches) => {
                let arms = branches.iter().enumerate().map(|(index, Branch { ident, content })| {
                    let variant = rust!("{constructor}::{ident}", constructor, ident);
                    match content {
                        Content::Value(codec) => {
                            rust!("{index} => from.read::<{codec}, _>(input).map({variant}),", index, codec, variant)
                        }
                        Content::Fields(members) => {
                            let record = self.read_record(rust!("begin_branch"), &variant, members);
                            rust!("{index} => {{\n{record}\n}}", index, record)
                        }
                    }
                });
                let body = rust!(
                    "let (index, from) = from.branch(input)?;
                    <Self as {wire}::Decode<'a, {target}>>::read_branch(index, input, from)",
                    wire,
                    target,
                );
                let arms = lines(arms);
                (
                    body,
                    Some(rust!(
                        "match index {{\n{arms}\n_ => {ERR}({wire}::Fault::InvalidBranch),\n}}",
                        arms,
                        ERR,
                        wire
                    )),
                )
            }
            Shape::Newtype { codec, .. } => {
                let inner = rust!("<{codec} as {wire}::Decode<'a, _>>", codec, wire);
                (
                    rust!("{inner}::read(input, from).map({constructor})", inner, constructor),
                    Some(rust!("{inner}::read_branch(index, input, from).map({constructor})", inner, constructor)),
                )
            }
        };
        let read_branch = branch_body.map(|body| {
            rust!(
                "#[inline]
                fn read_branch(index: usize, {input}) -> {wire}::Result<{target}> {{
                    {body}
                }}",
                input,
                wire,
                target,
                body,
            )
        });
        rust!(
            "#[inline]
            fn read({input}) -> {wire}::Result<{target}> {{
                {body}
            }}
            {read_branch}",
            input,
            wire,
            target,
            body,
            read_branch,
        )
    }

    fn read_into(&self) -> Rust {
        let Self { wire, input, .. } = self;
        let (body, branch_body) = match self.shape {
            Shape::Record(members) if !members.is_empty() => {
                let fields = lines(members.iter().map(|Member { ident, codec }| match codec {
                    Some(codec) => rust!("fields.read_into::<{codec}, _>(&mut value.{ident})?;", codec, ident),
                    None => rust!("value.{ident} = {DEFAULT};", ident, DEFAULT),
                }));
                (
                    rust!(
                        "let mut fields = {wire}::Fields::begin(input, from)?;\n{fields}\nfields.end()",
                        wire,
                        fields
                    ),
                    None,
                )
            }
            Shape::Union(branches) if !branches.is_empty() => {
                let arms = branches.iter().enumerate().filter_map(|(index, Branch { ident, content })| {
                    let Content::Value(codec) = content else { return None };
                    Some(rust!(
                        "({index}, Self::{ident}(value)) => from.read_into::<{codec}, _>(value, input),",
                        index,
                        ident,
                        codec
                    ))
                });
                let body = rust!(
                    "let (index, from) = from.branch(input)?;
                    <Self as {wire}::Decode<'a>>::read_branch_into(value, index, input, from)",
                    wire,
                );
                let branch_body = rust!(
                    "match (index, value) {{
                        {arms}
                        (_, value) => <Self as {wire}::Decode<'a>>::read_branch(index, input, from).map(|read| *value = read),
                    }}",
                    arms = lines(arms), wire,
                );
                (body, Some(branch_body))
            }
            Shape::Newtype { codec, .. } => {
                let inner = rust!("<{codec} as {wire}::Decode<'a, _>>", codec, wire);
                (
                    rust!("{inner}::read_into(&mut value.0, input, from)", inner),
                    Some(rust!("{inner}::read_branch_into(&mut value.0, index, input, from)", inner)),
                )
            }
            _ => return Rust::default(),
        };
        let read_branch_into = branch_body.map(|body| {
            rust!(
                "#[inline]
                fn read_branch_into(value: &mut Self, index: usize, {input}) -> {wire}::Result {{
                    {body}
                }}",
                input,
                wire,
                body,
            )
        });
        rust!(
            "#[inline]
            fn read_into(value: &mut Self, {input}) -> {wire}::Result {{
                {body}
            }}
            {read_branch_into}",
            input,
            wire,
            body,
            read_branch_into,
        )
    }

    fn key(&self, ident: &Ident) -> Rust {
        let keyed = match self.shape {
            Shape::Enum(symbols) if !symbols.is_empty() => Keyed::Symbols(symbols),
            Shape::Newtype { inner, codec } => Keyed::Newtype { inner, codec },
            _ => return Rust::default(),
        };
        keyed.emit(ident, &ident.clone().into(), self.wire)
    }
}
