//! What an enum of symbols has in either schema language.

use super::items::Items;
use crate::names::Ident;
use crate::rust::{lines, list, rust};

/// A list of the values of an enum of symbols, and their spelling.
pub(super) fn symbol_methods(ident: &Ident, variants: &[Ident], symbols: &[String], items: &mut Items) {
    let arms =
        variants.iter().zip(symbols).map(|(variant, symbol)| rust!("Self::{variant} => {symbol},", variant, symbol));
    items.declarations.push(rust!(
        "impl {ident} {{
            /// Every value, in the schema's order.
            pub const ALL: &'static [Self] = &[{all}];
            /// The symbol, as the schema spells it.
            pub const fn as_str(self) -> &'static str {{
                match self {{
                    {arms}
                }}
            }}
        }}",
        all = list(variants.iter().map(|variant| rust!("Self::{variant}", variant))),
        arms = lines(arms),
        ident,
    ));
    items.impls.push(rust!(
        "impl ::core::fmt::Display for {ident} {{
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {{
                f.pad(self.as_str())
            }}
        }}
        impl ::core::str::FromStr for {ident} {{
            type Err = ::eventsmith::UnknownSymbol;
            fn from_str(text: &str) -> ::core::result::Result<Self, ::eventsmith::UnknownSymbol> {{
                let found = Self::ALL.iter().find(|value| value.as_str() == text);
                found.copied().ok_or_else(|| ::eventsmith::UnknownSymbol(text.into()))
            }}
        }}",
        ident,
    ));
}
