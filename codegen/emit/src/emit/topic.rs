//! A topic's producer, handler trait and consumer, around the enum of its events.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::Paths;
use crate::names::{self, Scope};

/// A topic, as far as its stubs care.
#[derive(Clone, Debug)]
pub struct TopicStubs {
    /// The enum of its events, which is declared elsewhere.
    pub ident: Ident,
    /// The visibility of the stubs.
    pub visibility: TokenStream,
    /// What their names start with: `Orders`.
    pub stem: String,
    /// An expression for the topic's name.
    pub name: TokenStream,
    /// The enum's variants.
    pub families: Vec<Family>,
}

/// One variant of a topic's enum.
#[derive(Clone, Debug)]
pub struct Family {
    /// Its name, after which the handler's method is called.
    pub variant: Ident,
    /// The type of the family's newest version.
    pub newest: TokenStream,
}

impl TopicStubs {
    /// The suffixes of the names that a topic takes, its enum's among them.
    pub const SUFFIXES: [&str; 4] = ["Event", "Producer", "Handler", "Consumer"];

    /// The items, one by one.
    pub fn emit(&self, paths: &Paths) -> Vec<TokenStream> {
        let (Self { ident, visibility, name, .. }, runtime) = (self, &paths.runtime);
        let [_, producer, handler, consumer] =
            Self::SUFFIXES.map(|suffix| format_ident!("{}{suffix}", self.stem, span = ident.span()));
        let mut scope = Scope::default();
        let tombstone = scope.claim("tombstone");
        let methods: Vec<Ident> =
            self.families.iter().map(|family| scope.claim(&names::snake(&names::plain(&family.variant)))).collect();
        let (variants, events): (Vec<_>, Vec<_>) =
            self.families.iter().map(|family| (&family.variant, &family.newest)).unzip();
        let method_docs = variants.iter().map(|variant| format!(" Handles `{variant}` of any version, as the newest."));
        let [producer_doc, handler_doc, consumer_doc] = [
            ("Publishes the events of", ""),
            ("Handles the events of", " Write each method as an `async fn`."),
            ("Runs a handler, or closures, over the events of", ""),
        ]
        .map(|(verb, more)| format!(" {verb} [`{ident}`].{more}"));

        // The names of the parameters must not hide a user's type.
        let (store, code) = (quote!(TheStore), quote!(TheHandler));
        let outcome = quote!(::core::result::Result<(), #runtime::HandlerError>);
        let future = quote!(impl ::core::future::Future<Output = #outcome> + ::core::marker::Send);
        let threaded = quote!(::core::marker::Send + ::core::marker::Sync + 'static);
        vec![
            quote!(#[doc = #producer_doc] #visibility type #producer = #runtime::Producer<#ident>;),
            quote!(#[doc = #consumer_doc] #visibility type #consumer = #runtime::Consumer<#ident>;),
            quote! {
                #[doc = #handler_doc]
                #[allow(clippy::new_ret_no_self, clippy::wrong_self_convention)]
                #visibility trait #handler<#store: #runtime::Store = #runtime::NoStore>: #threaded {
                    #(
                        #[doc = #method_docs]
                        fn #methods(&self, event: &#events, cx: &mut #runtime::Context<#store>) -> #future;
                    )*
                    /// Handles a message with no payload, which deletes the key in `cx`. By default it does nothing.
                    fn #tombstone(&self, _cx: &mut #runtime::Context<#store>) -> #future {
                        ::core::future::ready(::core::result::Result::Ok(()))
                    }
                }
            },
            quote! {
                const _: () = {
                    impl #runtime::Topic for #ident {
                        const NAME: &'static str = #name;
                        #[inline]
                        fn events() -> ::std::vec::Vec<#runtime::EventInfo> {
                            [#(#runtime::EventInfo::family::<#events>()),*].concat()
                        }
                    }
                    #(
                        impl #runtime::Carries<<#events as #runtime::Event>::First> for #ident {}
                        impl ::core::convert::From<#events> for #ident {
                            fn from(event: #events) -> Self { Self::#variants(event) }
                        }
                    )*
                    // The `for` defers each bound, so that a crate which only publishes needs no upcast.
                    impl #runtime::ReceiveTopic for #ident where #(for<'a> #events: #runtime::Receive),* {
                        #[inline]
                        fn receive(incoming: &#runtime::Incoming<'_>) -> ::core::result::Result<::core::option::Option<Self>, #runtime::ReceiveError> {
                            #(
                                if let ::core::option::Option::Some(event) = incoming.read()? {
                                    return ::core::result::Result::Ok(::core::option::Option::Some(Self::#variants(event)));
                                }
                            )*
                            ::core::result::Result::Ok(::core::option::Option::None)
                        }
                    }
                    impl<#code: #handler<#store>, #store: #runtime::Store> #runtime::consume::Dispatch<#code, #store> for #ident {
                        async fn dispatch(&self, handler: &#code, cx: &mut #runtime::Context<#store>) -> #outcome {
                            match self { #(Self::#variants(event) => #code::#methods(handler, event, cx).await,)* }
                        }
                        async fn dispatch_tombstone(handler: &#code, cx: &mut #runtime::Context<#store>) -> #outcome {
                            #code::#tombstone(handler, cx).await
                        }
                    }
                };
            },
        ]
    }
}
