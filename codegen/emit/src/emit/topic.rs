//! A topic's producer, handler trait and consumer, around the enum of its events.

use super::{NONE, OK, Paths, SOME, conversion};
use crate::names::{self, Ident, Scope};
use crate::rust::{Rust, lines, list, rust};

/// A topic, as far as its stubs care.
#[derive(Clone, Debug)]
pub struct TopicStubs {
    /// The enum of its events, which is declared elsewhere.
    pub ident: Ident,
    /// The visibility of the stubs.
    pub visibility: Rust,
    /// What their names start with: `Orders`.
    pub stem: String,
    /// An expression for the topic's name.
    pub name: Rust,
    /// The enum's variants.
    pub families: Vec<Family>,
}

/// One variant of a topic's enum.
#[derive(Clone, Debug)]
pub struct Family {
    /// Its name, after which the handler's method is called.
    pub variant: Ident,
    /// The type of the family's newest version.
    pub newest: Rust,
}

impl TopicStubs {
    /// The suffixes of the names that a topic takes, its enum's among them.
    pub const SUFFIXES: [&str; 4] = ["Event", "Producer", "Handler", "Consumer"];

    /// The items, each after `attributes`.
    pub fn emit(&self, attributes: &Rust, paths: &Paths) -> Rust {
        let (Self { ident, visibility, .. }, runtime) = (self, &paths.runtime);
        let [_, producer, handler, consumer] = Self::SUFFIXES.map(|suffix| Ident::new(self.stem.clone() + suffix));
        let mut scope = Scope::default();
        let tombstone = scope.claim("tombstone");
        let methods: Vec<Ident> =
            self.families.iter().map(|family| scope.claim(&names::snake(family.variant.plain()))).collect();
        // The names of the type parameters must not hide a user's type.
        let context = rust!("&mut {runtime}::Context<TheStore>", runtime);
        let outcome = rust!("::core::result::Result<(), {runtime}::HandlerError>", runtime);
        let future = rust!("impl ::core::future::Future<Output = {outcome}> + ::core::marker::Send", outcome);
        let declarations = self.families.iter().zip(&methods).map(|(Family { variant, newest }, method)| {
            rust!(
                "/// Handles `{variant}` of any version, as the newest.
                fn {method}(
                    &self,
                    event: &{newest},
                    cx: {context},
                ) -> {future};",
                variant,
                method,
                newest,
                context,
                future,
            )
        });
        let calls = self.families.iter().zip(&methods).map(|(Family { variant, .. }, method)| {
            rust!("Self::{variant}(event) => TheHandler::{method}(handler, event, cx).await,", variant, method)
        });
        rust!(
            "{attributes}
            /// Publishes the events of [`{ident}`].
            {visibility} type {producer} = {runtime}::Producer<{ident}>;
            {attributes}
            /// Runs a handler, or closures, over the events of [`{ident}`].
            {visibility} type {consumer} = {runtime}::Consumer<{ident}>;
            {attributes}
            /// Handles the events of [`{ident}`]. Write each method as an `async fn`.
            #[allow(clippy::new_ret_no_self, clippy::wrong_self_convention)]
            {visibility} trait {handler}<TheStore: {runtime}::Store = {runtime}::NoStore>: ::core::marker::Send + ::core::marker::Sync + 'static {{
                {declarations}
                /// Handles a message with no payload, which deletes the key in `cx`. By default it does nothing.
                fn {tombstone}(
                    &self,
                    _cx: {context},
                ) -> {future} {{
                    ::core::future::ready({OK}(()))
                }}
            }}
            {attributes}
            const _: () = {{
                {membership}
                impl<TheHandler: {handler}<TheStore>, TheStore: {runtime}::Store> {runtime}::consume::Dispatch<TheHandler, TheStore> for {ident} {{
                    async fn dispatch(&self, handler: &TheHandler, cx: {context}) -> {outcome} {{
                        match self {{
                            {calls}
                        }}
                    }}
                    async fn dispatch_tombstone(handler: &TheHandler, cx: {context}) -> {outcome} {{
                        TheHandler::{tombstone}(handler, cx).await
                    }}
                }}
            }};",
            attributes, visibility, runtime, ident, producer, consumer, handler, tombstone, context, outcome, future, OK,
            declarations = lines(declarations),
            membership = self.membership(runtime),
            calls = lines(calls),
        )
    }

    /// The impls that say which events the topic carries, and that read one of them.
    fn membership(&self, runtime: &Rust) -> Rust {
        let (Self { ident, name, .. }, families) = (self, self.families.iter());
        let infos = families
            .clone()
            .map(|family| rust!("{runtime}::EventInfo::family::<{newest}>()", runtime, newest = family.newest));
        let carried = families.clone().map(|Family { variant, newest }| {
            let from = conversion(ident, variant, newest);
            rust!(
                "impl {runtime}::Carries<<{newest} as {runtime}::Event>::First> for {ident} {{}}\n{from}",
                runtime,
                newest,
                ident,
                from
            )
        });
        // The `for` defers each bound, so that a crate which only publishes needs no upcast.
        let bounds = families
            .clone()
            .map(|family| rust!("for<'a> {newest}: {runtime}::Receive,", newest = family.newest, runtime));
        let attempts = families.map(|Family { variant, .. }| {
            rust!(
                "if let {SOME}(event) = incoming.read()? {{
                    return {OK}({SOME}(Self::{variant}(event)));
                }}",
                SOME,
                OK,
                variant,
            )
        });
        rust!(
            "impl {runtime}::Topic for {ident} {{
                const NAME: &'static str = {name};
                #[inline]
                fn events() -> ::std::vec::Vec<{runtime}::EventInfo> {{
                    [{infos}].concat()
                }}
            }}
            {carried}
            impl {runtime}::ReceiveTopic for {ident}
            where
                {bounds}
            {{
                #[inline]
                fn receive(
                    incoming: &{runtime}::Incoming<'_>,
                ) -> ::core::result::Result<::core::option::Option<Self>, {runtime}::ReceiveError> {{
                    {attempts}
                    {OK}({NONE})
                }}
            }}",
            runtime,
            ident,
            name,
            OK,
            NONE,
            infos = list(infos),
            carried = lines(carried),
            bounds = lines(bounds),
            attempts = lines(attempts),
        )
    }
}
