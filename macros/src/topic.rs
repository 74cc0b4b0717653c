//! `#[derive(Topic)]`: the producer, the handler trait and the consumer for an enum of events.

use eventsmith_codegen::emit::{Family, TopicStubs};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Fields};

use crate::attributes::{Errors, Settings};
use crate::bridge::{Bridge, plain, spelt};

pub fn derive(input: &DeriveInput, errors: &mut Errors) -> Option<TokenStream> {
    let ident = &input.ident;
    let variants = match &input.data {
        Data::Enum(data) if !data.variants.is_empty() => &data.variants,
        _ => {
            errors.at(ident, "a topic is an enum with a variant for each event, as in `OrderShipped(OrderShipped)`");
            return None;
        }
    };
    let bridge = Bridge::new(
        &Settings::read(&input.attrs, "a topic, which takes its name from its events,", &["crate"], errors),
        errors,
    );
    let mut events = Vec::new();
    for variant in variants {
        Settings::read(&variant.attrs, "a topic's variant", &[], errors);
        match &variant.fields {
            Fields::Unnamed(fields) if fields.unnamed.len() == 1 => {
                events.push((&variant.ident, &fields.unnamed[0].ty))
            }
            _ => errors.at(variant, format!("a topic's variant holds one event, as in `{0}({0})`", variant.ident)),
        }
    }
    let (Bridge { runtime, wire, .. }, first) = (&bridge, events.first()?.1);
    let name = quote!(<#first as #runtime::Event>::TOPIC);
    let checks = events[1..].iter().map(|(_, newest)| {
        let (this, first) = (quote!(<#newest as #runtime::Event>), quote!(<#first as #runtime::Event>));
        quote_spanned! {newest.span()=>
            const _: () = {
                ::core::assert!(#wire::same_text(#this::TOPIC, #first::TOPIC), "this event has another `topic` than the first");
                ::core::assert!(#wire::same_texts(#this::KEY_ENCODINGS, #first::KEY_ENCODINGS), "this event's key has another type than the first's, so one entity's events would not share a partition");
            };
        }
    });
    let checks: TokenStream = checks.collect();
    let enum_name = plain(ident);
    let stem = enum_name.strip_suffix("Events").or(enum_name.strip_suffix("Event")).unwrap_or(&enum_name).to_owned();
    let families =
        events.iter().map(|(variant, newest)| Family { variant: spelt(variant), newest: bridge.lend(newest) });
    let stubs = TopicStubs {
        ident: spelt(ident),
        visibility: bridge.lend(&input.vis),
        stem,
        name: bridge.lend(name),
        families: families.collect(),
    };
    let stubs = bridge.emit(|paths| stubs.emit(&bridge.lend(quote!(#[allow(dead_code)])), paths));
    Some(quote!(#stubs #checks))
}
