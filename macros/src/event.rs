//! `#[derive(Event)]`: a record with a topic, a key and a version.

use eventsmith_codegen::emit::{EventImpl, JsonShape, KeyField, Shape, TypeImpls, json_event};
use eventsmith_codegen::names;
use eventsmith_schema::diagnostic::suggest;
use eventsmith_schema::{Level, topic};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Fields, LitStr};

use crate::attributes::{self, Errors, Settings};
use crate::bridge::{Bridge, plain, spelt};
use crate::container::{Container, Format, NAMING};
use crate::field::{self, Field};
use crate::json;
use crate::template::Template;

const OF_AN_EVENT: [&str; 8] = ["topic", "format", "key", "subject", "version", "previous", "type", "compatibility"];

pub fn derive(input: &DeriveInput, errors: &mut Errors) -> Option<TokenStream> {
    let ident = &input.ident;
    let fields = match &input.data {
        Data::Struct(data) if matches!(data.fields, Fields::Named(_)) => &data.fields,
        _ => {
            errors.at(ident, "an event is a struct with named fields; use `#[derive(Avro)]` or `#[derive(Json)]` for a type inside one, or `#[derive(Topic)]` for an enum of events");
            return None;
        }
    };
    let settings = Settings::read(&input.attrs, "an event", &[&OF_AN_EVENT[..], &NAMING].concat(), errors);
    let bridge = Bridge::new(&settings, errors);
    let format =
        if settings.choice("format", &["avro", "json"], errors) == Some(1) { Format::Json } else { Format::Avro };
    let container = Container::read(ident, &input.attrs, &settings, "", format, errors);
    let fields = field::read_all(fields, &container, true, &bridge, errors);
    let Bridge { runtime, .. } = &bridge;

    let topic = settings.text("topic", errors);
    match &topic {
        Some(name) if !topic::is_valid(&name.value()) => errors.at(name, topic::RULE),
        None if errors.is_empty() => {
            errors.at(ident, r#"an event needs its topic, as in `#[event(topic = "orders")]`"#)
        }
        _ => {}
    }
    let key = identities("key", &settings, &fields, format, &bridge, errors);
    if key.is_empty() && errors.is_empty() {
        errors.at(
            ident,
            "an event needs a partition key; put `#[event(key)]` on the field whose events must stay in order",
        );
    }
    let subject = identities("subject", &settings, &fields, format, &bridge, errors);
    match (fields.iter().find(|field| field.is_pii()), subject.get(1)) {
        (_, Some(second)) => errors.at(&second.written, "an event's personal data belongs to one subject; keep one"),
        (Some(personal), _) if subject.is_empty() && errors.is_empty() => {
            errors.at(
                &personal.ident,
                "say whose personal data this is: put `#[event(subject)]` on the field that identifies the person",
            );
        }
        _ => {}
    }

    let (stem, suffix) = container.name.family();
    let version = settings.number("version", 1, errors).unwrap_or(suffix);
    let has_none_left = settings
        .get("previous")
        .is_some_and(|setting| matches!(&setting.value, Some(syn::Expr::Tuple(unit)) if unit.elems.is_empty()));
    let previous = if has_none_left { None } else { settings.path("previous", errors) };
    if version > 1 && settings.get("previous").is_none() && errors.is_empty() {
        errors.at(ident, format!("this is version {version}; name the one before with `#[event(previous = …)]`, or write `previous = ()` once that is retired, or `version = 1` if the name only looks like one"));
    }
    if let Some(alias) = settings.get("alias").filter(|_| previous.is_none() && settings.get("type").is_none()) {
        errors.at(
            &alias.name,
            r#"a renamed event must keep its type on the wire; add `type = "…"` with its first full name"#,
        );
    }
    let wire_type = match (settings.text("type", errors), &previous) {
        (Some(own), Some(_)) => {
            errors.at(own, "a version has the `type` of the one before it; remove this");
            return None;
        }
        (Some(own), None) => own.to_token_stream(),
        (None, Some(previous)) => quote!(<#previous as #runtime::Event>::TYPE),
        (None, None) => if version == suffix { &stem } else { &container.name }.full().to_token_stream(),
    };
    if let Some(previous) = previous.as_ref().filter(|_| version == 1 && errors.is_empty()) {
        errors.at(
            previous,
            format!("version 1 has none before it; name this `{}V2`, or add `version = 2`", plain(ident)),
        );
    }
    let upcast = upcast(&fields, version, previous.as_ref(), errors);
    let level = settings
        .choice("compatibility", &Level::ALL.map(Level::name), errors)
        .map(|position| Level::ALL[position].name());
    let topic = topic?.value();

    let mut template = Template::default();
    template
        .key("x-event")
        .raw(r#"{"topic":"#)
        .string(&topic)
        .strings("key", &key.iter().map(|part| part.field.name.clone()).collect::<Vec<_>>());
    template
        .optional("subject", subject.first().map(|subject| subject.field.name.as_str()))
        .optional("compatibility", level);
    template
        .key("version")
        .raw(&version.to_string())
        .key("type")
        .hole(quote!(|schema| schema.string(<Self as #runtime::Event>::TYPE)))
        .raw("}");
    let codecs = match format {
        Format::Avro => avro_impls(ident, &container, template, &fields, &bridge),
        Format::Json => json_impls(ident, &container, &template, &fields, &bridge),
    };

    let lineage = previous.as_ref().map(|previous| lineage_checks(ident, previous, &key, &bridge));
    let key = key.into_iter().map(|part| part.field).collect();
    let event = EventImpl {
        ident: spelt(ident),
        format,
        topic,
        wire_type: bridge.lend(wire_type),
        version,
        previous: previous.map(|path| bridge.lend(path)),
        upcast: upcast.map(|body| bridge.lend(body)),
        revisions: Vec::new(),
        key,
        subject: subject.into_iter().next().map(|subject| subject.field.name),
    };
    Some([codecs, bridge.emit(|paths| event.emit(paths))].into_iter().chain(lineage).collect())
}

/// `declaration` is the `x-event` member, with the comma before it.
fn avro_impls(
    ident: &Ident,
    container: &Container,
    declaration: Template,
    fields: &[Field],
    bridge: &Bridge,
) -> TokenStream {
    let mut template = container.opening("record");
    field::describe_all(fields, template.append(declaration), bridge);
    let (describe, shape) = (template.named(container.name.full()), Shape::Record(field::members(fields, bridge)));
    let impls = TypeImpls { ident: spelt(ident), shape, describe: bridge.lend(describe), view: None, keyed: false };
    bridge.emit(|paths| impls.emit(paths))
}

fn json_impls(
    ident: &Ident,
    container: &Container,
    declaration: &Template,
    fields: &[Field],
    bridge: &Bridge,
) -> TokenStream {
    let (mut template, declare) = (container.json_opening(), declaration.at_root());
    let shape = JsonShape::Object(json::object(fields, None, template.hole(quote!(|schema| #declare)), bridge));
    let properties: Vec<&str> =
        fields.iter().filter(|field| field.codec.is_some()).map(|field| field.name.as_str()).collect();
    let event = bridge.emit(|paths| json_event(&spelt(ident), &properties, paths));
    [json::impls(ident, shape, &template, container, bridge), event].into_iter().collect()
}

/// A field that identifies something: a part of the key, or the subject.
struct Identity {
    /// Where it was asked for.
    written: LitStr,
    /// Its paths under the aliases of its field.
    former_names: Vec<String>,
    field: KeyField,
}

/// The fields that have the `role`: those that the struct's setting lists, in that order, and then
/// those that are marked. A mark with a value names a field inside the marked one.
fn identities(
    role: &str,
    settings: &Settings,
    fields: &[Field],
    format: Format,
    bridge: &Bridge,
    errors: &mut Errors,
) -> Vec<Identity> {
    let mut found = Vec::new();
    for text in settings.texts(role, errors) {
        let path = text.value();
        let (first, rest) = path.split_once('.').unwrap_or((&path, ""));
        match fields.iter().find(|field| field.codec.is_some() && (field.name == first || plain(&field.ident) == first))
        {
            Some(field) => found.extend(identity(role, field, rest, &text, format, bridge, errors)),
            None => errors.at(
                &text,
                format!(
                    "there is no field `{first}`; {}",
                    suggest(first, fields.iter().map(|field| field.name.as_str()))
                ),
            ),
        }
    }
    for field in fields {
        for mark in field.settings.all(role) {
            let inner = if mark.value.is_some() {
                attributes::strings(mark, errors)
            } else {
                vec![LitStr::new("", mark.name.span())]
            };
            found.extend(
                inner.iter().filter_map(|text| identity(role, field, &text.value(), text, format, bridge, errors)),
            );
        }
    }
    found
}

fn identity(
    role: &str,
    field: &Field,
    inside: &str,
    written: &LitStr,
    format: Format,
    bridge: &Bridge,
    errors: &mut Errors,
) -> Option<Identity> {
    let steps: Vec<&str> = inside.split_terminator('.').collect();
    let flaw = match () {
        _ if field.is_pii() => {
            Some("is personal data, and would travel in the clear; use an id that says nothing about the person")
        }
        _ if field.is_optional() => Some("is optional; make it required, or choose a field that every event has"),
        _ if field::find(&field.ty, &["f32", "f64"]).is_some() => {
            Some("is a float, and equal floats can differ in their bytes; use a string or an integer")
        }
        _ if !steps.iter().all(|step| eventsmith_schema::avro::Name::is_valid_word(step)) => {
            Some("has no such path inside; write field names between dots")
        }
        _ => None,
    };
    if let Some(flaw) = flaw {
        errors.at(written, format!("`{}` cannot be the {role}: it {flaw}", field.name));
        return None;
    }
    // The path is the schema's, and a nested struct with `rename_all` spells its fields in snake case.
    let inner = steps
        .iter()
        .map(|step| format_ident!("{}", names::Ident::new(names::snake(step)).to_string(), span = written.span()));
    let (first, span) = (&field.ident, if steps.is_empty() { field.ty.span() } else { written.span() });
    let (wire, reach) =
        (field::respan(&bridge.wire, span), quote_spanned!(span=> |event: &Self| &event.#first #(.#inner)*));
    let key_field = match field.codec.as_ref().filter(|_| steps.is_empty() || format == Format::Json) {
        Some(codec) => quote_spanned!(span=> #wire::own_key::<#codec, Self, _>(#reach)),
        None => quote_spanned!(span=> #wire::nested_key(#reach)),
    };
    let (encoding, call) = (bridge.lend(quote!(#key_field.encoding)), bridge.lend(quote!(field(#key_field, self))));
    let under = |name: &String| [&[name.as_str()], &steps[..]].concat().join(".");
    Some(Identity {
        written: written.clone(),
        former_names: field.aliases.iter().map(under).collect(),
        field: KeyField { name: under(&field.name), encoding, call },
    })
}

/// If fields are marked as new in this version, the others move over from the one before. The old
/// struct is also built back from the new, so the compiler proves that nothing was removed or retyped.
fn upcast(fields: &[Field], version: u32, previous: Option<&syn::Path>, errors: &mut Errors) -> Option<TokenStream> {
    let (mut kept, mut added) = (Vec::new(), Vec::new());
    for field in fields {
        let (ident, since) = (&field.ident, field.settings.number("since", 1, errors));
        let mark = field.settings.get("since").map(|setting| &setting.name);
        match since {
            Some(since) if since > version => errors.at(mark, format!("this is version {version}; a field cannot come from a later one")),
            Some(since) if since == version && previous.is_none() => errors.at(mark, "name the version that lacks this field, with `#[event(previous = …)]` on the struct"),
            Some(since) if since == version => match &field.default {
                Some(value) => added.push(quote!(#ident: #value)),
                None if field.is_optional() || field.codec.is_none() => added.push(quote!(#ident: ::core::default::Default::default())),
                None => errors.at(mark, "old events lack this field; make it an `Option`, give it a `default`, or remove `since` and implement `Upcast`"),
            },
            _ => kept.push(ident),
        }
    }
    let previous = previous.filter(|_| !added.is_empty())?;
    Some(quote! {
        let _keeps_every_field = |new: Self| #previous { #(#kept: new.#kept),* };
        ::core::result::Result::Ok(Self { #(#kept: old.#kept,)* #(#added),* })
    })
}

/// What the next version must keep, checked by the compiler since a derive cannot see the other struct.
fn lineage_checks(
    ident: &Ident,
    previous: &syn::Path,
    key: &[Identity],
    Bridge { runtime, wire, .. }: &Bridge,
) -> TokenStream {
    let (old, new) = (quote!(<#previous as #runtime::Event>), quote!(<#ident as #runtime::Event>));
    let same_fields = key.iter().enumerate().map(|(index, part)| {
        let names = part.former_names.iter().chain([&part.field.name]);
        quote!((#(#wire::same_text(#old::KEY_FIELDS[#index], #names))||*))
    });
    quote_spanned! {previous.span()=>
        const _: () = {
            ::core::assert!(#wire::same_text(#old::TOPIC, #new::TOPIC), "versions of one event share a topic, so that they stay in order");
            ::core::assert!(#old::VERSION < #new::VERSION, "`previous` must have a lower version");
            ::core::assert!(
                #wire::same_texts(#old::KEY_ENCODINGS, #new::KEY_ENCODINGS) #(&& #same_fields)*,
                "versions of one event share a key, so that they stay in order; give a renamed key its `alias`"
            );
        };
    }
}
