//! `#[derive(Avro)]`: structs, newtypes, plain enums and unions.

use std::collections::HashSet;

use eventsmith_codegen::emit::{Branch, Content, Shape, TypeImpls};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Data, DataEnum, DeriveInput, Fields};

use crate::attributes::{Errors, Settings};
use crate::bridge::{Bridge, spelt};
use crate::container::{Container, Format, NAMING};
use crate::field::{self, TYPING};
use crate::template::Template;

pub fn derive(input: &DeriveInput, errors: &mut Errors) -> Option<TokenStream> {
    let is_union = |data: &DataEnum| data.variants.iter().any(|variant| !variant.fields.is_empty());
    let (what, known): (&str, &[&str]) = match &input.data {
        Data::Struct(data) if matches!(data.fields, Fields::Unnamed(_)) => {
            ("a newtype, which has no name in the schema,", &["crate"])
        }
        Data::Enum(data) if is_union(data) => ("a union, which has no name in the schema,", &["namespace", "crate"]),
        _ => ("a type that is not an event", &NAMING),
    };
    let settings = Settings::read(&input.attrs, what, known, errors);
    let bridge = Bridge::new(&settings, errors);
    let container = Container::read(&input.ident, &input.attrs, &settings, "", Format::Avro, errors);
    let (shape, describe) = match &input.data {
        Data::Struct(data) if matches!(data.fields, Fields::Unnamed(_)) => {
            let (inner, codec) = sole_value(&data.fields, &input.ident, &bridge, errors)?;
            let wire = &bridge.wire;
            (
                Shape::Newtype { inner: bridge.lend(inner), codec: bridge.lend(&codec) },
                quote!(#wire::describe::<#codec>(schema)),
            )
        }
        Data::Struct(data) => {
            let (members, describe) = record(&data.fields, &container, &bridge, errors);
            (Shape::Record(members), describe)
        }
        Data::Enum(data) if data.variants.is_empty() => {
            errors.at(&input.ident, "an enum with no variants has no values; add one");
            return None;
        }
        Data::Enum(data) if is_union(data) => union(&input.ident, data, &container, &bridge, errors),
        Data::Enum(data) => symbols(data, &container, errors),
        Data::Union(data) => {
            errors.at(data.union_token, "a Rust `union` does not know what it holds; use an `enum`");
            return None;
        }
    };
    let impls =
        TypeImpls { ident: spelt(&input.ident), shape, describe: bridge.lend(describe), view: None, keyed: true };
    Some(bridge.emit(|paths| impls.emit(paths)))
}

fn record(
    fields: &Fields,
    container: &Container,
    bridge: &Bridge,
    errors: &mut Errors,
) -> (Vec<eventsmith_codegen::emit::Member>, TokenStream) {
    let (fields, mut template) =
        (field::read_all(fields, container, false, bridge, errors), container.opening("record"));
    field::describe_all(&fields, &mut template, bridge);
    (field::members(&fields, bridge), template.named(container.name.full()))
}

/// The type and the codec of what a newtype or a tuple variant holds.
fn sole_value<'a>(
    fields: &'a Fields,
    owner: &Ident,
    bridge: &Bridge,
    errors: &mut Errors,
) -> Option<(&'a syn::Type, TokenStream)> {
    let Some(only) = fields.iter().next().filter(|_| fields.len() == 1) else {
        errors.at(fields, "Avro's fields have names; name these, or hold exactly one value");
        return None;
    };
    if let Some(pii) = field::find(&only.ty, &["Pii"]) {
        errors.at(pii, "only a named field can be marked as personal data; give this one a name");
        return None;
    }
    if let Some(itself) = field::find(&only.ty, &["Self", &owner.to_string()]) {
        errors.at(itself, "only a record can contain itself in Avro; give this field a name");
    }
    let settings = Settings::read(&only.attrs, "an unnamed field", &TYPING, errors);
    Some((&only.ty, field::codec(&only.ty, &settings, bridge, errors)))
}

fn symbols(data: &DataEnum, container: &Container, errors: &mut Errors) -> (Shape, TokenStream) {
    let (mut symbols, mut default) = (Vec::new(), None);
    for variant in &data.variants {
        let settings = Settings::read(&variant.attrs, "a variant", &["rename", "default"], errors);
        let symbol = container.part_name(&variant.ident, &settings, errors);
        if symbols.iter().any(|(_, other)| *other == symbol) {
            errors.at(&variant.ident, format!("two variants are called `{symbol}` in the schema; rename one"));
        }
        if let Some(second) = settings.flag("default", errors).filter(|_| default.replace(symbol.clone()).is_some()) {
            errors.at(second, "only one variant can stand for symbols that are not known; keep one `default`");
        }
        if !matches!(variant.fields, Fields::Unit) {
            errors.at(&variant.fields, "a symbol holds nothing; take away the brackets");
        }
        symbols.push((spelt(&variant.ident), symbol));
    }
    let mut template = container.opening("enum");
    let texts: Vec<String> = symbols.iter().map(|(_, symbol)| symbol.clone()).collect();
    template.strings("symbols", &texts).optional("default", default.as_deref()).raw("}");
    (Shape::Enum(symbols), template.named(container.name.full()))
}

/// A variant of one value is that value's type. Any other is a record, named after the enum and it.
fn union(
    ident: &Ident,
    data: &DataEnum,
    container: &Container,
    bridge: &Bridge,
    errors: &mut Errors,
) -> (Shape, TokenStream) {
    let (wire, mut seen) = (&bridge.wire, HashSet::new());
    let lowered = data.variants.iter().filter_map(|variant| {
        let (content, describe, avro_type) = if let Fields::Unnamed(_) = variant.fields {
            Settings::read(&variant.attrs, "a variant of one value, which has no name in the schema,", &[], errors);
            let (ty, codec) = sole_value(&variant.fields, ident, bridge, errors)?;
            if field::wrapped(ty, "Option").is_some() {
                errors.at(
                    ty,
                    "a union cannot hold a union; put the `Option` around the whole enum, or give this field a name",
                );
            }
            (Content::Value(bridge.lend(&codec)), quote!(#wire::describe::<#codec>), underlying(ty))
        } else {
            let settings = Settings::read(&variant.attrs, "a variant", &NAMING[..5], errors);
            // `Card { card: Card }`, and an `Other` in each of two enums, must not share a name.
            let record_name = format_ident!("{}{}", ident, variant.ident, span = variant.ident.span());
            let record_of_variant = Container::read(
                &record_name,
                &variant.attrs,
                &settings,
                container.name.namespace(),
                Format::Avro,
                errors,
            );
            let (members, describe) = record(&variant.fields, &record_of_variant, bridge, errors);
            (Content::Fields(members), quote!(|schema| #describe), record_of_variant.name.to_string())
        };
        if !seen.insert(avro_type) {
            errors.at(
                &variant.ident,
                "a union cannot have two branches of one Avro type; give this variant named fields",
            );
        }
        Some((Branch { ident: spelt(&variant.ident), content }, describe))
    });
    let (branches, holes): (Vec<_>, Vec<_>) = lowered.unzip();
    let describe = Template::default().list(holes, |template, hole| _ = template.hole(hole)).unnamed();
    (Shape::Union(branches), describe)
}

/// A name for the Avro type under `ty`, as far as its tokens tell.
fn underlying(ty: &syn::Type) -> String {
    const SHARED: [&[&str]; 4] = [
        &["String", "CompactString", "char", "Uuid"],
        &["i32", "i16", "i8", "u16", "u8", "NaiveDate"],
        &["i64", "u32", "DateTime", "NaiveDateTime"],
        &["BTreeMap", "HashMap"],
    ];
    let is = |ty: &syn::Type, names: &[&str]| field::find(ty, names).is_some_and(|found| std::ptr::eq(found, ty));
    match (field::wrapped(ty, "Box"), field::wrapped(ty, "Vec")) {
        (Some(inner), _) => underlying(inner),
        (_, Some(item)) => if is(item, &["u8"]) { "<bytes>" } else { "<array>" }.to_owned(),
        _ if is(ty, &["Decimal", "BigDecimal", "Bytes"]) => "<bytes>".to_owned(),
        _ => SHARED
            .iter()
            .find(|names| is(ty, names))
            .map_or_else(|| ty.to_token_stream().to_string(), |names| format!("<{}>", names[0])),
    }
}
