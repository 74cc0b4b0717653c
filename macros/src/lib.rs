//! The derive macros of eventsmith, which re-exports them.
//!
//! They read attributes and then call the same emitters as schema files do. `docs/derive.md` lists
//! every attribute.

mod attributes;
mod bridge;
mod container;
mod event;
mod field;
mod json;
mod template;
mod topic;
mod types;

use proc_macro::TokenStream;
use syn::DeriveInput;

/// Makes a struct an event: it gets a schema, codecs, a topic and a partition key.
///
/// Give `#[event(topic = "…")]` on the struct and `#[event(key)]` on a field. It is written as Avro,
/// or with `#[event(format = "json")]` as JSON.
#[proc_macro_derive(Event, attributes(event))]
pub fn derive_event(input: TokenStream) -> TokenStream {
    expand(input, |input, errors| event::derive(input, errors).map(impls))
}

/// Gives a schema and codecs to a type inside an event: a struct, a newtype, a plain enum, or an
/// enum with data, which becomes a union.
#[proc_macro_derive(Avro, attributes(event))]
pub fn derive_avro(input: TokenStream) -> TokenStream {
    expand(input, |input, errors| types::derive(input, errors).map(impls))
}

/// Gives a JSON form and a JSON Schema to a type inside a JSON event: a struct, a newtype, a plain
/// enum, or an enum with data, whose variants become objects told apart by their `type`.
#[proc_macro_derive(Json, attributes(event))]
pub fn derive_json(input: TokenStream) -> TokenStream {
    expand(input, |input, errors| json::derive(input, errors).map(impls))
}

/// Groups events into a topic. On `enum OrdersEvent`, with a variant for the newest version of each
/// event, it declares `OrdersProducer`, `OrdersHandler` and `OrdersConsumer`.
#[proc_macro_derive(Topic, attributes(event))]
pub fn derive_topic(input: TokenStream) -> TokenStream {
    expand(input, topic::derive)
}

fn expand(
    input: TokenStream,
    derive: fn(&DeriveInput, &mut attributes::Errors) -> Option<proc_macro2::TokenStream>,
) -> TokenStream {
    let input = syn::parse_macro_input!(input as DeriveInput);
    let mut errors = attributes::Errors::default();
    if let Some(parameter) = input.generics.params.first() {
        errors.at(parameter, "a type with parameters has no one schema; use concrete, owned types");
    }
    let code = derive(&input, &mut errors);
    errors.into_tokens().or(code).unwrap_or_default().into()
}

/// A deprecated type is not used by having impls.
fn impls(code: proc_macro2::TokenStream) -> proc_macro2::TokenStream {
    quote::quote!(#[allow(deprecated)] const _: () = { #code };)
}
