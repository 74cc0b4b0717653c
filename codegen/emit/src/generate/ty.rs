//! The Rust type, the borrowed type and the codec that stand for one use of an Avro type.

use eventsmith_schema::avro::{Kind, Logical, Node, TimeUnit, Types};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

use crate::emit::number;

/// The most digits that `rust_decimal` holds.
pub(super) const DECIMAL_DIGITS: u32 = 28;

#[derive(Clone)]
pub(super) enum Ty {
    /// A type with nothing to borrow, and the name of its codec in `wire`.
    Scalar {
        rust: TokenStream,
        codec: TokenStream,
    },
    /// A string, and the Rust type that owns one.
    Text(TokenStream),
    Bytes,
    /// A generated type, which is its own codec.
    Named {
        path: TokenStream,
        view: Option<TokenStream>,
    },
    Boxed(Box<Ty>),
    /// A union with null, and null's position.
    Option(Box<Ty>, usize),
    /// A union of one branch.
    Only(Box<Ty>),
    Array(Box<Ty>),
    /// The type of the keys, and the values.
    Map(TokenStream, Box<Ty>),
    Pii(Box<Ty>),
}

impl Ty {
    /// The type of a primitive other than a plain string or bytes, or of anything with a logical type.
    pub fn scalar(node: &Node, types: &Types) -> Self {
        let timed = |rust: TokenStream, codec: &str, unit: TimeUnit| {
            (quote!(::eventsmith::chrono::#rust), format_ident!("{codec}{}", format!("{unit:?}")).into_token_stream())
        };
        let (rust, codec) = match (node.logical, &node.kind) {
            (Some(Logical::Decimal { precision, scale }), _) => {
                let rust = if precision <= DECIMAL_DIGITS {
                    quote!(::eventsmith::Decimal)
                } else {
                    quote!(::eventsmith::BigDecimal)
                };
                let parameters = [precision as usize, scale as usize]
                    .into_iter()
                    .chain(node.id().map(|id| types[id].size()))
                    .map(number);
                (rust, quote!(Decimal<#(#parameters),*>))
            }
            (Some(Logical::BigDecimal), _) => (quote!(::eventsmith::BigDecimal), quote!(BigDecimal)),
            (Some(Logical::Uuid), Kind::String) => (quote!(::eventsmith::Uuid), quote!(Uuid)),
            (Some(Logical::Uuid), _) => (quote!(::eventsmith::Uuid), quote!(FixedUuid)),
            (Some(Logical::Date), _) => (quote!(::eventsmith::chrono::NaiveDate), quote!(Date)),
            (Some(Logical::Time(per)), _) => timed(quote!(NaiveTime), "Time", per),
            (Some(Logical::Timestamp(per)), _) => timed(quote!(DateTime<::eventsmith::chrono::Utc>), "Timestamp", per),
            (Some(Logical::LocalTimestamp(per)), _) => timed(quote!(NaiveDateTime), "LocalTimestamp", per),
            (Some(Logical::Duration), _) => (quote!(::eventsmith::Duration), quote!(Duration)),
            (None, Kind::Boolean) => (quote!(bool), quote!(Boolean)),
            (None, Kind::Int) => (quote!(i32), quote!(Int)),
            (None, Kind::Long) => (quote!(i64), quote!(Long)),
            (None, Kind::Float) => (quote!(f32), quote!(Float)),
            (None, Kind::Double) => (quote!(f64), quote!(Double)),
            (None, _) => (quote!(()), quote!(Null)),
        };
        Self::Scalar { rust, codec }
    }

    pub fn owned(&self) -> TokenStream {
        match self {
            Self::Scalar { rust, .. } | Self::Text(rust) | Self::Named { path: rust, .. } => rust.clone(),
            Self::Bytes => quote!(::std::vec::Vec<u8>),
            Self::Map(key, values) => {
                let values = values.owned();
                quote!(::std::collections::BTreeMap<#key, #values>)
            }
            Self::Boxed(inner) | Self::Option(inner, _) | Self::Only(inner) | Self::Array(inner) | Self::Pii(inner) => {
                self.around(inner.owned())
            }
        }
    }

    /// This wrapper, around another type.
    fn around(&self, inner: TokenStream) -> TokenStream {
        match self {
            Self::Boxed(_) => quote!(::std::boxed::Box<#inner>),
            Self::Option(..) => quote!(::core::option::Option<#inner>),
            Self::Array(_) => quote!(::std::vec::Vec<#inner>),
            Self::Pii(_) => quote!(::eventsmith::Pii<#inner>),
            _ => inner,
        }
    }

    fn borrows(&self) -> bool {
        match self {
            Self::Scalar { .. } => false,
            Self::Text(_) | Self::Bytes | Self::Map(..) => true,
            Self::Named { view, .. } => view.is_some(),
            Self::Boxed(inner) | Self::Option(inner, _) | Self::Only(inner) | Self::Array(inner) | Self::Pii(inner) => {
                inner.borrows()
            }
        }
    }

    /// The type in a view, whose lifetime is `'a`.
    pub fn borrowed(&self) -> TokenStream {
        match self {
            Self::Text(_) => quote!(&'a str),
            Self::Bytes => quote!(&'a [u8]),
            Self::Named { view: Some(view), .. } => quote!(#view<'a>),
            Self::Map(_, values) => {
                let values = values.borrowed();
                quote!(::std::vec::Vec<(&'a str, #values)>)
            }
            Self::Boxed(inner) | Self::Option(inner, _) | Self::Only(inner) | Self::Array(inner) | Self::Pii(inner) => {
                self.around(inner.borrowed())
            }
            _ => self.owned(),
        }
    }

    /// An expression that makes the owned type from `value`, of the borrowed one.
    pub fn copy_of(&self, value: TokenStream) -> TokenStream {
        match self {
            _ if !self.borrows() => value,
            Self::Named { .. } => quote!(::eventsmith::View::into_owned(#value)),
            Self::Only(inner) => inner.copy_of(value),
            Self::Boxed(inner) => {
                let inner = inner.copy_of(quote!(*#value));
                quote!(::std::boxed::Box::new(#inner))
            }
            Self::Option(inner, _) | Self::Pii(inner) => {
                let copy = inner.copier();
                quote!(#value.map(#copy))
            }
            Self::Array(inner) => {
                let copy = inner.copier();
                quote!(#value.into_iter().map(#copy).collect())
            }
            Self::Map(_, inner) => {
                let inner = inner.copy_of(quote!(value));
                quote!(#value.into_iter().map(|(key, value)| (key.into(), #inner)).collect())
            }
            _ => quote!(#value.into()),
        }
    }

    fn copier(&self) -> TokenStream {
        match self {
            Self::Text(_) | Self::Bytes => quote!(::core::convert::Into::into),
            Self::Named { .. } => quote!(::eventsmith::View::into_owned),
            Self::Only(inner) => inner.copier(),
            _ => {
                let copy = self.copy_of(quote!(value));
                quote!(|value| #copy)
            }
        }
    }

    pub fn codec(&self, wire: &TokenStream) -> TokenStream {
        let (name, inner, null) = match self {
            Self::Scalar { codec, .. } => return quote!(#wire::#codec),
            Self::Text(_) => return quote!(#wire::Text),
            Self::Bytes => return quote!(#wire::Bytes),
            Self::Named { path, .. } => return path.clone(),
            Self::Boxed(inner) => (quote!(Boxed), inner, None),
            Self::Option(inner, null) => (quote!(Nullable), inner, (*null > 0).then(|| number(*null))),
            Self::Only(inner) => (quote!(Only), inner, None),
            Self::Array(inner) => (quote!(Array), inner, None),
            Self::Map(_, inner) => (quote!(Map), inner, None),
            Self::Pii(inner) => (quote!(Personal), inner, None),
        };
        let (inner, null) = (inner.codec(wire), null.iter());
        quote!(#wire::#name<#inner #(, #null)*>)
    }
}
