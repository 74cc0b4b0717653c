//! A record's `new`, which fills in defaults, and a `with_…` for each field that has one. A caller
//! that builds records this way is not broken by a new optional field.

use eventsmith_schema::avro::{Field, Kind, Node, TypeId};
use eventsmith_schema::binary::Reader;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::layout::Layout;
use super::ty::Ty;
use crate::names;

pub(super) struct Constructor<'a> {
    ident: &'a Ident,
    parts: Vec<Part<'a>>,
}

struct Part<'a> {
    ident: &'a Ident,
    ty: &'a Ty,
    fallback: Fallback,
}

/// What a field is when the caller gives none.
enum Fallback {
    Required,
    /// An expression that equals the type's `Default`.
    Empty(TokenStream),
    Value(TokenStream),
}

impl<'a> Constructor<'a> {
    pub fn new(layout: &'a Layout<'a>, id: TypeId, tys: &'a [Ty]) -> Self {
        let fields = layout.types()[id].fields().iter().zip(&layout[id].parts).zip(tys);
        let parts =
            fields.map(|((field, ident), ty)| Part { ident, ty, fallback: fallback(layout, field, ty) }).collect();
        Self { ident: &layout[id].ident, parts }
    }

    pub fn implements_default(&self) -> bool {
        !self.parts.iter().any(|part| matches!(part.fallback, Fallback::Required))
    }

    /// What serde is told about the field at `index`, so that it fills in the same value.
    pub fn serde_default(&self, index: usize) -> Option<TokenStream> {
        let part = &self.parts[index];
        match part.fallback {
            Fallback::Required => None,
            Fallback::Empty(_) => (!matches!(part.ty, Ty::Option(..))).then(|| quote!(default)),
            Fallback::Value(_) => {
                let path = format!("{}::{}", self.ident, part.method("default"));
                Some(quote!(default = #path))
            }
        }
    }

    pub fn emit(&self) -> TokenStream {
        let (mut parameters, mut values, mut setters, mut defaults) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for part in &self.parts {
            let field = part.ident;
            let value = match &part.fallback {
                Fallback::Required => {
                    let (parameter, converts) = parameter(part.ty);
                    parameters.push(quote!(#field: #parameter));
                    values.push(if converts { quote!(#field: #field.into()) } else { quote!(#field) });
                    continue;
                }
                Fallback::Empty(value) => value.clone(),
                Fallback::Value(value) => {
                    let (method, ty) = (part.method("default"), part.ty.owned());
                    defaults.push(quote!(fn #method() -> #ty { #value }));
                    quote!(Self::#method())
                }
            };
            values.push(quote!(#field: #value));
            setters.push(part.setter());
        }
        let ident = self.ident;
        let default = self
            .implements_default()
            .then(|| quote!(impl ::core::default::Default for #ident { fn default() -> Self { Self::new() } }));
        quote! {
            impl #ident {
                /// Takes the required fields, and gives the others their defaults.
                pub fn new(#(#parameters),*) -> Self { Self { #(#values),* } }
                #(#setters)*
                #(#defaults)*
            }
            #default
        }
    }
}

impl Part<'_> {
    fn method(&self, prefix: &str) -> Ident {
        format_ident!("{prefix}_{}", names::plain(self.ident).trim_start_matches('_'))
    }

    fn setter(&self) -> TokenStream {
        let (field, method, doc) = (self.ident, self.method("with"), format!(" Sets `{}`.", names::plain(self.ident)));
        let (parameter, converts) = parameter(if let Ty::Option(inner, _) = self.ty { inner } else { self.ty });
        let value = if converts { quote!(value.into()) } else { quote!(value) };
        let value = if let Ty::Option(..) = self.ty { quote!(::core::option::Option::Some(#value)) } else { value };
        quote! {
            #[doc = #doc]
            #[must_use]
            pub fn #method(mut self, value: #parameter) -> Self { self.#field = #value; self }
        }
    }
}

/// The type of a parameter, and whether it needs `.into()`.
fn parameter(ty: &Ty) -> (TokenStream, bool) {
    let owned = ty.owned();
    match ty {
        Ty::Text(_) | Ty::Bytes | Ty::Pii(_) | Ty::Boxed(_) => (quote!(impl ::core::convert::Into<#owned>), true),
        Ty::Only(inner) => parameter(inner),
        _ => (owned, false),
    }
}

fn fallback(layout: &Layout<'_>, field: &Field, ty: &Ty) -> Fallback {
    match (&field.default_datum, ty) {
        (Some(datum), _) => literal(layout, &field.node, ty, &mut Reader::new(datum)).unwrap_or_else(|| {
            let (codec, datum) = (ty.codec(&quote!(::eventsmith::wire)), Literal::byte_string(datum));
            Fallback::Value(quote!(::eventsmith::wire::constant::<#codec, _>(#datum)))
        }),
        (None, Ty::Option(..)) => Fallback::Empty(quote!(::core::option::Option::None)),
        (None, _) => Fallback::Required,
    }
}

/// The default at `input` as users would write it, where Rust has a way to.
fn literal(layout: &Layout<'_>, node: &Node, ty: &Ty, input: &mut Reader<'_>) -> Option<Fallback> {
    let either = |is_empty: bool, value: TokenStream| {
        Some(if is_empty { Fallback::Empty(value) } else { Fallback::Value(value) })
    };
    let from_text = |is_empty: bool, text: String| either(is_empty, text.parse().ok()?);
    match (ty, &node.kind) {
        _ if node.logical.is_some() => None,
        (Ty::Option(inner, null), Kind::Union(branches)) => match input.index().ok()? {
            index if index == *null => either(true, quote!(::core::option::Option::None)),
            index if branches.len() == 2 => match literal(layout, &branches[index], inner, input)? {
                Fallback::Empty(value) | Fallback::Value(value) => {
                    either(false, quote!(::core::option::Option::Some(#value)))
                }
                Fallback::Required => None,
            },
            _ => None,
        },
        (Ty::Text(_) | Ty::Pii(_), Kind::String) => {
            input.string().ok().and_then(|text| either(text.is_empty(), quote!(#text.into())))
        }
        (Ty::Array(_) | Ty::Bytes, _) if input.rest() == [0] => either(true, quote!(::std::vec::Vec::new())),
        (Ty::Map(..), _) if input.rest() == [0] => either(true, quote!(::std::collections::BTreeMap::new())),
        (_, Kind::Null) => either(true, quote!(())),
        (_, Kind::Boolean) => input.boolean().ok().and_then(|value| either(!value, quote!(#value))),
        (_, Kind::Int | Kind::Long) => input.long().ok().and_then(|value| from_text(value == 0, value.to_string())),
        (_, Kind::Float) => input
            .float()
            .ok()
            .filter(|value| value.is_finite())
            .and_then(|value| from_text(value.to_bits() == 0, format!("{value:?}"))),
        (_, Kind::Double) => input
            .double()
            .ok()
            .filter(|value| value.is_finite())
            .and_then(|value| from_text(value.to_bits() == 0, format!("{value:?}"))),
        (Ty::Named { path, .. }, Kind::Enum(id)) => {
            layout[*id].parts.get(input.index().ok()?).and_then(|variant| either(false, quote!(#path::#variant)))
        }
        _ => None,
    }
}
