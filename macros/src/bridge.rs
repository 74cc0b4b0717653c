//! Between a derive's tokens and the emitters, which write text.
//!
//! Text does not know where a user wrote it, and rustc needs that to report a mistake in the right
//! place. So the emitters get a placeholder for each of the user's fields, types and expressions.

use std::cell::RefCell;

use eventsmith_codegen::emit::{Paths, Rust};
use eventsmith_codegen::names;
use proc_macro::{Group, TokenTree};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;

use crate::attributes::{Errors, Settings};

pub struct Bridge {
    /// The path to the runtime crate.
    pub runtime: TokenStream,
    /// Its `wire` module.
    pub wire: TokenStream,
    /// Its `json` module.
    pub json: TokenStream,
    /// The same three, for the emitters.
    paths: Paths,
    /// What each placeholder stands for.
    lent: RefCell<Vec<proc_macro::TokenStream>>,
}

impl Bridge {
    pub fn new(settings: &Settings, errors: &mut Errors) -> Self {
        let runtime =
            settings.path("crate", errors).map_or_else(|| quote!(::eventsmith), |path| path.to_token_stream());
        Self {
            wire: quote!(#runtime::wire),
            json: quote!(#runtime::json),
            paths: Paths::from_crate(Rust::placeholder(0)),
            lent: RefCell::new(vec![runtime.clone().into()]),
            runtime,
        }
    }

    /// A placeholder for `tokens`.
    pub fn lend(&self, tokens: impl ToTokens) -> Rust {
        let mut lent = self.lent.borrow_mut();
        lent.push(tokens.into_token_stream().into());
        Rust::placeholder(lent.len() - 1)
    }

    /// What `emitter` writes, with the tokens that were lent back in it.
    pub fn emit(&self, emitter: impl FnOnce(&Paths) -> Rust) -> TokenStream {
        self.restore(emitter(&self.paths).as_str().parse().expect("the emitters write valid Rust")).into()
    }

    fn restore(&self, emitted: proc_macro::TokenStream) -> proc_macro::TokenStream {
        let (mut tokens, mut restored) = (emitted.into_iter(), Vec::new());
        while let Some(token) = tokens.next() {
            match token {
                TokenTree::Group(group) => {
                    restored.push(Group::new(group.delimiter(), self.restore(group.stream())).into())
                }
                TokenTree::Punct(sign) if sign == '$' => {
                    let number = tokens.next().and_then(|number| number.to_string().strip_prefix('_')?.parse().ok());
                    let number: usize = number.expect("only a placeholder has a `$`");
                    restored.extend(self.lent.borrow()[number].clone());
                }
                other => restored.push(other),
            }
        }
        restored.into_iter().collect()
    }
}

/// The identifier as users say it, without `r#`.
pub fn plain(ident: &Ident) -> String {
    ident.unraw().to_string()
}

/// The identifier, for the emitters.
pub fn spelt(ident: &Ident) -> names::Ident {
    names::Ident::new(plain(ident))
}
