//! What lets an enum of symbols or a newtype be part of a partition key, in either format.

use crate::names::Ident;
use crate::rust::{Rust, lines, rust};

/// The kinds of type that can be part of a key.
pub(super) enum Keyed<'a> {
    /// Its variants, each with its symbol.
    Symbols(&'a [(Ident, String)]),
    /// The type inside, and what writes that into a key.
    Newtype { inner: &'a Rust, codec: &'a Rust },
}

impl Keyed<'_> {
    /// The impl by which `writer` writes an `ident` into a key.
    pub fn emit(&self, ident: &Ident, writer: &Rust, wire: &Rust) -> Rust {
        let (bound, encoding, body) = match self {
            Self::Symbols(symbols) => {
                let arms = symbols
                    .iter()
                    .map(|(variant, symbol)| rust!("{ident}::{variant} => {symbol},", ident, variant, symbol));
                let body = rust!(
                    "let symbol = match value {{\n{arms}\n}};\nkey.extend_from_slice(symbol.as_bytes());",
                    arms = lines(arms)
                );
                (None, rust!("\"string\""), body)
            }
            // The `for` defers the bound to where the type is used as a key, so that a newtype of what is no key compiles.
            Self::Newtype { inner, codec } => {
                let part = rust!("{wire}::KeyPart<{inner}>", wire, inner);
                (
                    Some(rust!(" where for<'k> {codec}: {part}", codec, part)),
                    rust!("<{codec} as {part}>::ENCODING", codec, part),
                    rust!("<{codec} as {part}>::write_key(&value.0, key);", codec, part),
                )
            }
        };
        rust!(
            "impl {wire}::KeyPart<{ident}> for {writer}{bound} {{
                const ENCODING: &'static str = {encoding};
                fn write_key(value: &{ident}, key: &mut ::std::vec::Vec<u8>) {{
                    {body}
                }}
            }}",
            wire,
            ident,
            writer,
            bound,
            encoding,
            body,
        )
    }
}
