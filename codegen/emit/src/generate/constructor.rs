//! A record's `new`, which fills in defaults, and a `with_…` for each field that has one. A caller
//! that builds records this way is not broken by a new optional field.

use crate::emit::SOME;
use crate::names::Ident;
use crate::rust::{Rust, lines, list, rust};

pub(super) struct Constructor<'a> {
    pub ident: &'a Ident,
    pub parts: Vec<Part<'a>>,
    /// Further methods for the same `impl`.
    pub methods: Vec<Rust>,
}

pub(super) struct Part<'a> {
    pub ident: &'a Ident,
    /// The field's type.
    pub ty: Rust,
    /// The type that a caller gives, whether anything that converts to it will do, and how many
    /// `Option`s the field has around it.
    pub parameter: Rust,
    pub converts: bool,
    pub options: usize,
    pub fallback: Fallback,
}

/// What a field is when the caller gives none.
pub(super) enum Fallback {
    Required,
    /// An expression that equals the type's `Default`.
    Empty(Rust),
    Value(Rust),
}

impl Constructor<'_> {
    pub fn implements_default(&self) -> bool {
        !self.parts.iter().any(|part| matches!(part.fallback, Fallback::Required))
    }

    /// What serde is told about the field at `index`, so that it fills in the same value.
    pub fn serde_default(&self, index: usize) -> Option<Rust> {
        let part = &self.parts[index];
        match part.fallback {
            Fallback::Required => None,
            Fallback::Empty(_) => (part.options == 0).then(|| rust!("default")),
            Fallback::Value(_) => {
                Some(rust!("default = {path}", path = format!("{}::{}", self.ident, part.method("default"))))
            }
        }
    }

    pub fn emit(&self) -> Rust {
        let (mut parameters, [mut values, mut setters, mut defaults]) = (Vec::new(), <[Rust; 3]>::default());
        for part in &self.parts {
            let field = part.ident;
            values.push_line(match &part.fallback {
                Fallback::Required if part.converts => rust!("{field}: {field}.into(),", field),
                Fallback::Required => rust!("{field},", field),
                Fallback::Empty(value) => rust!("{field}: {value},", field, value),
                Fallback::Value(value) => {
                    let method = part.method("default");
                    defaults.push_line(rust!("fn {method}() -> {ty} {{\n{value}\n}}", method, ty = part.ty, value));
                    rust!("{field}: Self::{method}(),", field, method)
                }
            });
            match part.fallback {
                Fallback::Required => parameters.push(rust!("{field}: {ty}", field, ty = part.parameter())),
                _ => setters.push_line(part.setter()),
            }
        }
        let default = self.implements_default().then(|| {
            rust!(
                "impl ::core::default::Default for {ident} {{
                    fn default() -> Self {{
                        Self::new()
                    }}
                }}",
                ident = self.ident,
            )
        });
        rust!(
            "impl {ident} {{
                /// Takes the required fields, and gives the others their defaults.
                pub fn new({parameters}) -> Self {{
                    Self {{
                        {values}
                    }}
                }}
                {setters}
                {methods}
                {defaults}
            }}
            {default}",
            ident = self.ident,
            parameters = list(parameters),
            methods = lines(&self.methods),
            values,
            setters,
            defaults,
            default,
        )
    }
}

impl Part<'_> {
    fn method(&self, prefix: &str) -> Ident {
        Ident::new([prefix, "_", self.ident.plain().trim_start_matches('_')].concat())
    }

    fn parameter(&self) -> Rust {
        if self.converts {
            rust!("impl ::core::convert::Into<{ty}>", ty = self.parameter)
        } else {
            self.parameter.clone()
        }
    }

    fn setter(&self) -> Rust {
        let value = if self.converts { rust!("value.into()") } else { rust!("value") };
        rust!(
            "{doc}#[must_use]
            pub fn {method}(mut self, value: {parameter}) -> Self {{
                self.{field} = {value};
                self
            }}",
            doc = Rust::doc(&["Sets `", self.ident.plain(), "`."].concat()),
            method = self.method("with"),
            parameter = self.parameter(),
            field = self.ident,
            value = (0..self.options).fold(value, |value, _| rust!("{SOME}({value})", SOME, value)),
        )
    }
}
