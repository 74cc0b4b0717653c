//! The reader and the writer of a JSON type. Each check is an expression that both of them use.

use eventsmith_schema::json::quote as json_string;
use eventsmith_schema::json_schema::Kinds;

use super::key::Keyed;
use super::{DEFAULT, ERR, NONE, OK, Paths};
use crate::names::Ident;
use crate::rust::{Rust, lines, list, rust};

/// A type, as far as its `Json` impl cares.
#[derive(Clone, Debug)]
pub struct JsonImpl {
    /// The type.
    pub ident: Ident,
    /// What it is.
    pub shape: JsonShape,
    /// The path of a rule that the whole value must pass too.
    pub rule: Option<Rust>,
    /// Whether it can be a partition key, if its shape allows.
    pub keyed: bool,
}

/// The kinds of JSON type.
#[derive(Clone, Debug)]
pub enum JsonShape {
    /// A struct.
    Object(JsonObject),
    /// An enum of strings.
    Symbols(Vec<(Ident, String)>),
    /// An enum whose variants each hold one value, which is the JSON.
    Union {
        /// The variants, in the order in which they are tried.
        variants: Vec<JsonVariant>,
        /// The property that picks among those that are objects.
        discriminator: Option<String>,
        /// The keyword that a value breaks if it is none of them.
        keyword: &'static str,
    },
    /// An enum whose variants are objects, each with its tag in the property of this name.
    Tagged(String, Vec<(Ident, String, JsonObject)>),
    /// A tuple struct.
    Tuple {
        /// The codec of each position.
        positions: Vec<Rust>,
        /// How many are not an `Option`.
        required: usize,
        /// The codec of the items in a last field, which is a `Vec`.
        rest: Option<Rust>,
    },
    /// A struct of one field, with its type and its codec.
    Newtype(Rust, Rust),
}

/// The fields of a struct or a variant.
#[derive(Clone, Debug, Default)]
pub struct JsonObject {
    /// The fields.
    pub fields: Vec<JsonField>,
    /// The field for undeclared properties and its map's codec. With none, the object is closed.
    pub others: Option<(Ident, Rust)>,
}

/// One field.
#[derive(Clone, Debug)]
pub struct JsonField {
    /// Its Rust name, or `0`.
    pub member: Rust,
    /// Its property.
    pub name: String,
    /// The codec of the property's value.
    pub codec: Rust,
    /// What its absence means.
    pub presence: Presence,
}

/// What a field is when its property is absent.
#[derive(Clone, Debug)]
pub enum Presence {
    /// An error.
    Required,
    /// `None`.
    Optional,
    /// `None`, as it is for `null`.
    OptionalOrNull,
    /// This expression. It is always written.
    Defaulted(Rust),
    /// Its `Default`. It has no property at all.
    Skipped,
}

/// One variant of a union.
#[derive(Clone, Debug)]
pub struct JsonVariant {
    /// Its name.
    pub ident: Ident,
    /// The codec of what it holds.
    pub codec: Rust,
    /// The kinds of value that it may hold.
    pub kinds: Kinds,
    /// Its values of the discriminator.
    pub tags: Vec<String>,
}

const KINDS: [(Kinds, &str); 6] = [
    (Kinds::NULL, "Null"),
    (Kinds::BOOLEAN, "Boolean"),
    (Kinds::NUMBER, "Number"),
    (Kinds::STRING, "String"),
    (Kinds::ARRAY, "Array"),
    (Kinds::OBJECT, "Object"),
];

/// An expression for `kinds`.
pub(crate) fn kinds(kinds: Kinds, json: &Rust) -> Rust {
    let constant = |name: &str| rust!("{json}::Kinds::{name}", json, name = Ident::new(name.to_uppercase()));
    let named = |(kind, name): (Kinds, &str)| constant(if kind == Kinds::FRACTION { "fraction" } else { name });
    match kinds {
        Kinds::NONE => constant("none"),
        Kinds::ALL => constant("all"),
        _ => Rust::joined(kinds.each().zip(kinds.names()).map(named), " | "),
    }
}

impl JsonImpl {
    /// The `Json` impl, and the key's if it has one.
    pub fn emit(&self, Paths { json, wire, .. }: &Paths) -> Rust {
        let (mut read, mut write) = match &self.shape {
            JsonShape::Object(object) => (
                object.read(&rust!("Self"), None, json),
                object.write(None, &|_, member| rust!("&self.{member}", member)),
            ),
            JsonShape::Symbols(symbols) => self::symbols(symbols, json),
            JsonShape::Union { variants, discriminator, keyword } => {
                union(variants, discriminator.as_deref(), keyword, json)
            }
            JsonShape::Tagged(name, variants) => tagged(name, variants, json),
            JsonShape::Tuple { positions, required, rest } => tuple(positions, *required, rest.as_ref(), json),
            JsonShape::Newtype(_, codec) => (
                rust!("{json}::Codec::read({codec}, input).map(Self)", json, codec),
                rust!("{json}::Codec::write({codec}, &self.0, out)", json, codec),
            ),
        };
        if let Some(rule) = &self.rule {
            read = rust!("{rule}.read(input, |input| {{\n{read}\n}}, Self::write)", rule, read);
            write = rust!("{rule}.write(out, |out| {{\n{write}\n}})", rule, write);
        }
        rust!(
            "impl {json}::Json for {ident} {{
                fn read(input: &mut {json}::Reader<'_>) -> {json}::Result<Self> {{
                    {read}
                }}
                fn write(&self, out: &mut {json}::Writer) -> {json}::Result {{
                    {write}
                }}
            }}
            {key}",
            json,
            read,
            write,
            ident = self.ident,
            key = self.keyed.then(|| self.key_part(json, wire)),
        )
    }

    fn key_part(&self, json: &Rust, wire: &Rust) -> Rust {
        let as_key = rust!("{json}::AsKey", json);
        let keyed = match &self.shape {
            JsonShape::Symbols(symbols) => Keyed::Symbols(symbols),
            JsonShape::Newtype(inner, _) => Keyed::Newtype { inner, codec: &as_key },
            _ => return Rust::default(),
        };
        keyed.emit(&self.ident, &as_key, wire)
    }
}

/// The impl that makes `ident`, which declares `properties`, a JSON event.
pub fn json_event(ident: &Ident, properties: &[&str], Paths { json, .. }: &Paths) -> Rust {
    rust!(
        "impl {json}::JsonEvent for {ident} {{
            const PROPERTIES: &'static [&'static str] = &[{properties}];
            fn schema_cell() -> &'static {json}::SchemaCell {{
                static CELL: {json}::SchemaCell = {json}::SchemaCell::new();
                &CELL
            }}
        }}",
        json,
        ident,
        properties = list(properties),
    )
}

/// All that stands before the value of the property `name`.
fn opening(name: &str, value: &str) -> Rust {
    Rust::json(&[",", &json_string(name), ":", value].concat())
}

/// A statement that makes room for `count` values, none of which has been found yet.
fn slots(count: usize) -> Rust {
    let comma = (count == 1).then(|| rust!(","));
    rust!("let mut found = ({nones}{comma});", nones = list((0..count).map(|_| NONE)), comma)
}

impl JsonObject {
    fn written(&self) -> impl Iterator<Item = &JsonField> {
        self.fields.iter().filter(|field| !matches!(field.presence, Presence::Skipped))
    }

    /// Reads the struct or variant `path`, which may have a `tag` that has been looked at.
    fn read(&self, path: &Rust, tag: Option<&str>, json: &Rust) -> Rust {
        let (mut arms, mut values) = (Vec::new(), Rust::default());
        let mut slot = |name: &str, codec: &Rust| {
            let index = arms.len();
            arms.push(rust!("{name} => input.once(&mut found.{index}, {codec}),", name, index, codec));
            index
        };
        let tag = tag.map(|name| {
            let index = slot(name, &rust!("{json}::text()", json));
            rust!("let _: ::core::option::Option<::std::string::String> = found.{index};", index)
        });
        for JsonField { member, name, codec, presence } in &self.fields {
            values.push_line(match presence {
                Presence::Skipped => rust!("{member}: {DEFAULT},", member, DEFAULT),
                Presence::Optional => rust!("{member}: found.{index},", member, index = slot(name, codec)),
                Presence::OptionalOrNull => {
                    let index = slot(name, &rust!("{json}::nullable({codec})", json, codec));
                    rust!("{member}: found.{index}.flatten(),", member, index)
                }
                Presence::Required => {
                    rust!(
                        "{member}: {json}::required(found.{index}, {name})?,",
                        member,
                        json,
                        name,
                        index = slot(name, codec)
                    )
                }
                Presence::Defaulted(default) => {
                    let index = slot(name, codec);
                    rust!("{member}: {json}::or_default(found.{index}, || {default}),", member, json, index, default)
                }
            });
        }
        let (others, otherwise) = match &self.others {
            Some((member, codec)) => {
                values.push(rust!("{member}: others,", member));
                (
                    Some(rust!("let mut others = {json}::Undeclared::default();", json)),
                    rust!("{codec}.read_entry(&mut others, name, input)", codec),
                )
            }
            None => (None, rust!("input.unknown()")),
        };
        let (found, member) = match (arms.is_empty(), &others) {
            (true, None) => (None, rust!("|input, _| {otherwise}", otherwise)),
            (true, _) => (None, rust!("|input, name| {otherwise}", otherwise)),
            _ => (
                Some(slots(arms.len())),
                rust!("|input, name| match name {{\n{arms}\n_ => {otherwise},\n}}", arms = lines(arms), otherwise),
            ),
        };
        rust!(
            "{found}
            {others}
            input.object({member})?;
            {tag}
            {OK}({path} {{
                {values}
            }})",
            found,
            others,
            member,
            tag,
            OK,
            path,
            values,
        )
    }

    /// Writes the object, after a `tag` of this name and value. `reach` gives a reference to a field.
    fn write(&self, tag: Option<(&str, &str)>, reach: &dyn Fn(usize, &Rust) -> Rust) -> Rust {
        let tag = tag.map(|(name, tag)| rust!("out.raw({tag});", tag = opening(name, &json_string(tag))));
        let fields = self.written().enumerate().map(|(index, JsonField { member, name, codec, presence })| {
            let is_optional = matches!(presence, Presence::Optional | Presence::OptionalOrNull);
            rust!(
                "out.{method}({opening}, {value}, {codec})",
                method = if is_optional { rust!("optional") } else { rust!("field") },
                opening = opening(name, ""),
                value = reach(index, member),
                codec,
            )
        });
        let others = self.others.as_ref().map(|(member, codec)| {
            let names = list(self.written().map(|field| &field.name));
            rust!("{codec}.write_entries(self.{member}.iter(), &[{names}], out)", codec, member, names)
        });
        let steps = Rust::joined(fields.chain(others), "?;\n");
        match (tag, steps.is_empty()) {
            (None, true) => rust!("out.object(|_| {OK}(()))", OK),
            (tag, true) => rust!("out.object(|out| {{\n{tag}\n{OK}(())\n}})", tag, OK),
            (tag, false) => rust!("out.object(|out| {{\n{tag}\n{steps}\n}})", tag, steps),
        }
    }
}

fn symbols(symbols: &[(Ident, String)], json: &Rust) -> (Rust, Rust) {
    let read = rust!(
        "match &*input.string()? {{
            {arms}
            _ => {ERR}({json}::unknown_symbol(&[{texts}])),
        }}",
        arms =
            lines(symbols.iter().map(|(variant, text)| rust!("{text} => {OK}(Self::{variant}),", text, OK, variant))),
        texts = list(symbols.iter().map(|(_, text)| text)),
        ERR,
        json,
    );
    let arms = symbols.iter().map(|(variant, text)| {
        rust!("Self::{variant} => {literal},", variant, literal = Rust::json(&json_string(text)))
    });
    (read, rust!("out.raw(match self {{\n{arms}\n}});\n{OK}(())", arms = lines(arms), OK))
}

/// Runs the one of `arms` that is for the value of `property`, which must be among `tags`.
fn by_tag(property: &str, arms: Rust, tags: Rust, keyword: &str, json: &Rust) -> Rust {
    rust!(
        "match &*input.tag({property})? {{
            {arms}
            _ => {ERR}({json}::unknown_tag({keyword}, {property}, &[{tags}])),
        }}",
        property,
        arms,
        ERR,
        json,
        keyword,
        tags,
    )
}

fn union(variants: &[JsonVariant], discriminator: Option<&str>, keyword: &str, json: &Rust) -> (Rust, Rust) {
    let read = |JsonVariant { ident, codec, .. }: &JsonVariant| {
        rust!("{json}::Codec::read({codec}, input).map(Self::{ident})", json, codec, ident)
    };
    let mut arms: Vec<(Vec<Rust>, Rust)> = Vec::new();
    for (kind, name) in KINDS {
        let candidates: Vec<&JsonVariant> = variants.iter().filter(|variant| variant.kinds.meets(kind)).collect();
        let arm = match (&candidates[..], discriminator) {
            ([], _) => continue,
            ([only], _) => read(only),
            (_, Some(property)) if kind == Kinds::OBJECT => {
                let arms = candidates.iter().map(|variant| {
                    rust!("{tags} => {read},", tags = Rust::joined(&variant.tags, " | "), read = read(variant))
                });
                by_tag(property, lines(arms), list(candidates.iter().flat_map(|variant| &variant.tags)), keyword, json)
            }
            _ => {
                let reads = list(candidates.iter().map(|variant| rust!("|input| {read}", read = read(variant))));
                rust!("input.first_of({keyword}, &[{reads}])", keyword, reads)
            }
        };
        let pattern = rust!("{json}::Kind::{name}", json, name = Rust::ours(name));
        match arms.iter_mut().find(|(_, other)| *other == arm) {
            Some((patterns, _)) => patterns.push(pattern),
            None => arms.push((vec![pattern], arm)),
        }
    }
    let all = variants.iter().map(|variant| variant.kinds).fold(Kinds::NONE, Kinds::with);
    let otherwise = (!KINDS.iter().all(|(kind, _)| all.meets(*kind)))
        .then(|| rust!("_ => {ERR}(input.wrong_type({expected})),", ERR, expected = kinds(all, json)));
    let read = match &arms[..] {
        [(_, only)] if otherwise.is_none() => only.clone(),
        _ => {
            let arms =
                arms.iter().map(|(kinds, arm)| rust!("{kinds} => {arm},", kinds = Rust::joined(kinds, " | "), arm));
            rust!("match input.kind()? {{\n{arms}\n{otherwise}\n}}", arms = lines(arms), otherwise)
        }
    };
    let writes = variants.iter().map(|JsonVariant { ident, codec, .. }| {
        rust!("Self::{ident}(value) => {json}::Codec::write({codec}, value, out),", ident, json, codec)
    });
    (read, rust!("match self {{\n{writes}\n}}", writes = lines(writes)))
}

fn tagged(name: &str, variants: &[(Ident, String, JsonObject)], json: &Rust) -> (Rust, Rust) {
    let reads = variants.iter().map(|(ident, tag, object)| {
        rust!("{tag} => {{\n{read}\n}}", tag, read = object.read(&rust!("Self::{ident}", ident), Some(name), json))
    });
    let writes = variants.iter().map(|(ident, tag, object)| {
        let bindings = object.written().enumerate();
        let bindings =
            lines(bindings.map(|(index, field)| rust!("{member}: field_{index},", member = field.member, index)));
        let write = object.write(Some((name, tag)), &|index, _| rust!("field_{index}", index));
        rust!("Self::{ident} {{\n{bindings}\n..\n}} => {write},", ident, bindings, write)
    });
    let read = by_tag(name, lines(reads), list(variants.iter().map(|(_, tag, _)| tag)), "oneOf", json);
    (read, rust!("match self {{\n{writes}\n}}", writes = lines(writes)))
}

fn tuple(positions: &[Rust], required: usize, rest: Option<&Rust>, json: &Rust) -> (Rust, Rust) {
    let (count, numbered) = (positions.len(), positions.iter().enumerate());
    let values = (0..count).map(|index| match index < required {
        true => rust!("{json}::required_item(found.{index}, {required})?", json, index, required),
        false => rust!("found.{index}", index),
    });
    let arms = numbered
        .clone()
        .map(|(index, codec)| rust!("{index} => input.once(&mut found.{index}, {codec}),", index, codec));
    let read = rust!(
        "{found}
        {others}
        input.array(|input, index| match index {{
            {arms}
            _ => {otherwise},
        }})?;
        {OK}(Self({values}))",
        found = slots(count),
        others = rest.map(|_| rust!("let mut rest = ::std::vec::Vec::new();")),
        arms = lines(arms),
        otherwise = rest.map_or(rust!("input.surplus()"), |codec| {
            rust!("{json}::Codec::read({codec}, input).map(|item| rest.push(item))", json, codec)
        }),
        values = list(values.chain(rest.map(|_| rust!("rest")))),
        OK,
    );

    let optional = (required..count).map(|index| rust!("self.{index}.is_some()", index));
    let present: Vec<Rust> = optional.chain(rest.map(|_| rust!("!self.{count}.is_empty()", count))).collect();
    let unbroken = (present.len() > 1).then(|| rust!("out.unbroken(&[{present}])?;", present = list(present)));
    let steps = numbered.map(|(index, codec)| match index < required {
        true => rust!("out.item({index}, &self.{index}, {codec})", index, codec),
        false => rust!("self.{index}.iter().try_for_each(|item| out.item({index}, item, {codec}))", index, codec),
    });
    let rest = rest.map(|codec| {
        rust!(
            "self.{count}.iter().zip({count}..).try_for_each(|(item, index)| out.item(index, item, {codec}))",
            count,
            codec
        )
    });
    let steps = Rust::joined(steps.chain(rest), "?;\n");
    (read, rust!("{unbroken}\nout.array(|out| {{\n{steps}\n}})", unbroken, steps))
}
