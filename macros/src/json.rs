//! `#[derive(Json)]`, and the JSON half of `#[derive(Event)]`: structs, newtypes and enums.

use eventsmith_codegen::emit::{JsonField, JsonImpl, JsonObject, JsonShape, Presence, Rust};
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Fields, Type};

use crate::attributes::{Errors, Settings, doc};
use crate::bridge::{Bridge, spelt};
use crate::container::{Container, Format, NAMING};
use crate::field::{self, Field};
use crate::template::Template;

/// The property that tells an enum's variants apart, unless `tag` names another.
const TAG: &str = "type";

/// The property that holds what a variant of one value holds.
const CONTENT: &str = "value";

pub fn derive(input: &DeriveInput, errors: &mut Errors) -> Option<TokenStream> {
    let has_data = |data: &DataEnum| data.variants.iter().any(|variant| !variant.fields.is_empty());
    let (what, known): (&str, Vec<&str>) = match &input.data {
        Data::Struct(data) if matches!(data.fields, Fields::Unnamed(_)) => ("a newtype", vec!["crate"]),
        Data::Enum(data) if has_data(data) => ("an enum", [&NAMING[..], &["tag"]].concat()),
        _ => ("a type that is not an event", NAMING.to_vec()),
    };
    let settings = Settings::read(&input.attrs, what, &known, errors);
    let bridge = Bridge::new(&settings, errors);
    let container = Container::read(&input.ident, &input.attrs, &settings, "", Format::Json, errors);
    let mut template = container.json_opening();
    let shape = match &input.data {
        Data::Struct(data) if matches!(data.fields, Fields::Unnamed(_)) => {
            let inner = sole_type(&data.fields, errors)?;
            template.key("allOf").raw("[").hole(describe(inner, &bridge)).raw("]}");
            JsonShape::Newtype(bridge.lend(inner), own(inner, &bridge))
        }
        Data::Struct(data) => {
            let fields = field::read_all(&data.fields, &container, false, &bridge, errors);
            JsonShape::Object(object(&fields, None, &mut template, &bridge))
        }
        Data::Enum(data) if data.variants.is_empty() => {
            errors.at(&input.ident, "an enum with no variants has no values; add one");
            return None;
        }
        Data::Enum(data) if has_data(data) => {
            let tag = settings.text("tag", errors).map_or(TAG.to_owned(), |tag| tag.value());
            tagged(data, tag, &container, &mut template, &bridge, errors)
        }
        Data::Enum(data) => {
            let symbols = variant_names(data, &["rename"], &container, errors);
            let symbols: Vec<_> = symbols.into_iter().map(|(variant, name, _)| (spelt(&variant.ident), name)).collect();
            let texts: Vec<String> = symbols.iter().map(|(_, text)| text.clone()).collect();
            template.key("type").string("string").strings("enum", &texts).raw("}");
            JsonShape::Symbols(symbols)
        }
        Data::Union(data) => {
            errors.at(data.union_token, "a Rust `union` does not know what it holds; use an `enum`");
            return None;
        }
    };
    Some(impls(&input.ident, shape, &template, &container, &bridge))
}

/// The `Json` and `Describe` impls of a type whose schema is `template`.
pub fn impls(
    ident: &Ident,
    shape: JsonShape,
    template: &Template,
    container: &Container,
    bridge: &Bridge,
) -> TokenStream {
    let (json, describe) = (&bridge.json, template.named(container.name.full()));
    let codecs = bridge.emit(|paths| JsonImpl { ident: spelt(ident), shape, rule: None, keyed: true }.emit(paths));
    quote! {
        #codecs
        impl #json::Describe for #ident {
            fn describe(schema: &mut #json::SchemaText) { #describe; }
        }
    }
}

/// With every use at the type's own place, rustc reports a type that has no JSON form there.
fn own(ty: &Type, bridge: &Bridge) -> Rust {
    let json = field::respan(&bridge.json, ty.span());
    bridge.lend(quote_spanned!(ty.span()=> #json::Own))
}

fn describe(ty: &Type, bridge: &Bridge) -> TokenStream {
    let json = field::respan(&bridge.json, ty.span());
    quote_spanned!(ty.span()=> #json::describe::<#ty>)
}

fn sole_type<'a>(fields: &'a Fields, errors: &mut Errors) -> Option<&'a Type> {
    let only = fields.iter().next().filter(|_| fields.len() == 1);
    match only {
        Some(only) => _ = Settings::read(&only.attrs, "an unnamed field", &[], errors),
        None => errors.at(fields, "an object's properties have names; name these, or hold exactly one value"),
    }
    only.map(|only| &only.ty)
}

/// Adds the members of a closed object's schema, with a `tag` of this name and value, and closes it.
pub fn object(fields: &[Field], tag: Option<(&str, &str)>, template: &mut Template, bridge: &Bridge) -> JsonObject {
    let lower = |field: &Field| JsonField {
        member: bridge.lend(&field.ident),
        name: field.name.clone(),
        codec: own(&field.ty, bridge),
        presence: match &field.default {
            _ if field.codec.is_none() => Presence::Skipped,
            Some(value) => Presence::Defaulted(bridge.lend(value)),
            None if field.is_optional() => Presence::OptionalOrNull,
            None => Presence::Required,
        },
    };
    let object = JsonObject { fields: fields.iter().map(lower).collect(), others: None };
    close_object(&object, tag, template, |template, index| {
        let (field, ty) = (&fields[index], &fields[index].ty);
        template.hole(describe(ty, bridge)).hole(quote!(|schema| schema.reopen()));
        template.optional("description", field.doc.as_deref()).strings("x-aliases", &field.aliases);
        field.default.iter().for_each(|value| _ = template.hole(quote!(|schema| schema.default_member::<#ty>(#value))));
        template.raw("}");
    });
    object
}

/// `property` adds the schema of the field at a position.
fn close_object(
    object: &JsonObject,
    tag: Option<(&str, &str)>,
    template: &mut Template,
    property: impl Fn(&mut Template, usize),
) {
    template.key("type").string("object").key("properties").raw("{");
    if let Some((name, tag)) = tag {
        template.string(name).raw(r#":{"const":"#).string(tag).raw("}");
    }
    let written = object.fields.iter().enumerate().filter(|(_, field)| !matches!(field.presence, Presence::Skipped));
    for (count, (index, field)) in written.enumerate() {
        property(template.raw(if count > 0 || tag.is_some() { "," } else { "" }).string(&field.name).raw(":"), index);
    }
    let required = object
        .fields
        .iter()
        .filter(|field| matches!(field.presence, Presence::Required))
        .map(|field| field.name.clone());
    let required: Vec<String> = tag.map(|(name, _)| name.to_owned()).into_iter().chain(required).collect();
    template.raw("}").strings("required", &required).key("additionalProperties").raw("false}");
}

/// Each variant, with its name in the schema and its settings.
fn variant_names<'a>(
    data: &'a DataEnum,
    known: &[&str],
    container: &Container,
    errors: &mut Errors,
) -> Vec<(&'a syn::Variant, String, Settings)> {
    let mut all: Vec<(&syn::Variant, String, Settings)> = Vec::new();
    for variant in &data.variants {
        let settings = Settings::read(&variant.attrs, "a variant in JSON", known, errors);
        let name = container.part_name(&variant.ident, &settings, errors);
        if all.iter().any(|(_, other, _)| *other == name) {
            errors.at(&variant.ident, format!("two variants are called `{name}` in the schema; rename one"));
        }
        all.push((variant, name, settings));
    }
    all
}

fn tagged(
    data: &DataEnum,
    tag: String,
    container: &Container,
    template: &mut Template,
    bridge: &Bridge,
    errors: &mut Errors,
) -> JsonShape {
    let mut variants = Vec::new();
    template.key("oneOf").list(variant_names(data, &["rename", "rename_all"], container, errors), |template, (variant, name, settings)| {
        template.raw(r#"{"title":"#).string(&format!("{}{}", container.name.short(), variant.ident));
        template.optional("description", doc(&variant.attrs).as_deref());
        let fields = if let Fields::Unnamed(_) = variant.fields {
            let Some(ty) = sole_type(&variant.fields, errors) else { return };
            let content = JsonField { member: bridge.lend(quote!(0)), name: CONTENT.to_owned(), codec: own(ty, bridge), presence: Presence::Required };
            let fields = JsonObject { fields: vec![content], others: None };
            close_object(&fields, Some((&tag, &name)), template, |template, _| _ = template.hole(describe(ty, bridge)));
            fields
        } else {
            let inner = Container::read(&variant.ident, &[], &settings.only("rename_all"), "", Format::Json, errors);
            object(&field::read_all(&variant.fields, &inner, false, bridge, errors), Some((&tag, &name)), template, bridge)
        };
        if fields.fields.iter().any(|field| field.name == tag) {
            errors.at(&variant.ident, format!(r#"the property `{tag}` tells the variants apart; rename the field, or choose another with `#[event(tag = "…")]`"#));
        }
        variants.push((spelt(&variant.ident), name, fields));
    });
    template.raw("}");
    JsonShape::Tagged(tag, variants)
}
