//! What makes a record an event: its topic, its key and its place in its family.

use super::{Paths, SOME};
use crate::names::Ident;
use crate::rust::{Rust, list, rust};

/// How an event's payload is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventFormat {
    /// As an Avro datum.
    Avro,
    /// As JSON.
    Json,
}

/// An event, as far as its `Event` impl cares.
#[derive(Clone, Debug)]
pub struct EventImpl {
    /// The record.
    pub ident: Ident,
    /// Its format.
    pub format: EventFormat,
    /// Its topic.
    pub topic: String,
    /// An expression for its type on the wire.
    pub wire_type: Rust,
    /// Its version.
    pub version: u32,
    /// The type of the version before.
    pub previous: Option<Rust>,
    /// A body that turns `old`, of that type, into `Self`, where one can be generated.
    pub upcast: Option<Rust>,
    /// Its past schemas.
    pub revisions: Vec<String>,
    /// The fields of its key.
    pub key: Vec<KeyField>,
    /// The path of the field that says whose personal data it holds.
    pub subject: Option<String>,
}

/// One field of a key.
#[derive(Clone, Debug)]
pub struct KeyField {
    /// Its path in the schema.
    pub name: String,
    /// An expression for the name of its encoding.
    pub encoding: Rust,
    /// The call on a `Key` that adds it.
    pub call: Rust,
}

impl EventImpl {
    /// The `Event` impl, and the `Upcast` if there is one.
    pub fn emit(&self, Paths { runtime, wire, json }: &Paths) -> Rust {
        let (Self { ident, topic, wire_type, version, .. }, is_json) = (self, self.format == EventFormat::Json);
        let (previous, first) = match &self.previous {
            Some(previous) => (previous.clone(), rust!("<{previous} as {runtime}::Event>::First", previous, runtime)),
            None => (rust!("()"), rust!("Self")),
        };
        let revisions = (!self.revisions.is_empty()).then(|| {
            let texts = list(self.revisions.iter().map(|revision| Rust::json(revision)));
            rust!("const REVISIONS: &'static [&'static str] = &[{texts}];", texts)
        });
        let subject = (self.subject.as_ref())
            .map(|path| rust!("const SUBJECT: ::core::option::Option<&'static str> = {SOME}({path});", SOME, path));
        // An upcast is only generated where a version adds to the one before, and does nothing else.
        let readable_from = (is_json && self.upcast.is_some()).then(|| {
            rust!("const READABLE_FROM: u32 = <{previous} as {runtime}::Event>::READABLE_FROM;", previous, runtime)
        });
        let upcast = self.upcast.as_ref().map(|body| {
            rust!(
                "impl {runtime}::Upcast<{previous}> for {ident} {{
                    #[inline]
                    fn upcast(old: {previous}) -> ::core::result::Result<Self, {runtime}::BoxError> {{
                        {body}
                    }}
                }}",
                runtime,
                previous,
                ident,
                body,
            )
        });
        rust!(
            "impl {runtime}::Event for {ident} {{
                const TOPIC: &'static str = {topic};
                const TYPE: &'static str = {wire_type};
                const VERSION: u32 = {version};
                const KEY_FIELDS: &'static [&'static str] = &[{key_names}];
                const KEY_ENCODINGS: &'static [&'static str] = &[{key_encodings}];
                {subject}
                {revisions}
                {readable_from}
                type Format = {format};
                type Previous = {previous};
                type First = {first};
                #[inline]
                fn key(&self) -> ::std::vec::Vec<u8> {{
                    {wire}::Key::of({part_count}){calls}.finish()
                }}
            }}
            {upcast}",
            runtime,
            wire,
            ident,
            topic,
            wire_type,
            version,
            subject,
            revisions,
            readable_from,
            previous,
            first,
            upcast,
            key_names = list(self.key.iter().map(|field| &field.name)),
            key_encodings = list(self.key.iter().map(|field| &field.encoding)),
            format = if is_json { rust!("{json}::JsonFormat", json) } else { rust!("{runtime}::AvroFormat", runtime) },
            part_count = self.key.len(),
            calls = Rust::joined(self.key.iter().map(|field| rust!(".{call}", call = field.call)), ""),
        )
    }
}
