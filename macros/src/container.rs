//! The settings of a named type: what it and its parts are called.

pub use eventsmith_codegen::emit::EventFormat as Format;
use eventsmith_schema::avro::{Kind, Name};
use heck::{ToKebabCase, ToLowerCamelCase, ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use proc_macro2::Ident;
use syn::Attribute;

use crate::attributes::{Errors, Settings, doc};
use crate::bridge::plain;
use crate::template::Template;

pub const NAMING: [&str; 6] = ["name", "rename", "namespace", "alias", "rename_all", "crate"];

type Recase = fn(&str) -> String;

/// The last is for JSON alone: Avro's names have no hyphens.
const CASES: [(&str, Recase); 5] = [
    ("camelCase", str::to_lower_camel_case),
    ("PascalCase", str::to_upper_camel_case),
    ("snake_case", str::to_snake_case),
    ("SCREAMING_SNAKE_CASE", str::to_shouty_snake_case),
    ("kebab-case", str::to_kebab_case),
];

pub struct Container {
    /// With no namespace, it takes that of the type around it.
    pub name: Name,
    pub format: Format,
    aliases: Vec<String>,
    doc: Option<String>,
    recase: Option<Recase>,
}

impl Container {
    pub fn read(
        ident: &Ident,
        attributes: &[Attribute],
        settings: &Settings,
        enclosing: &str,
        format: Format,
        errors: &mut Errors,
    ) -> Self {
        if let Some(second) = settings.get("name").and(settings.get("rename")) {
            errors.at(&second.name, "`name` and `rename` say the same thing; keep one");
        }
        let short = settings
            .name("name", false, errors)
            .or_else(|| settings.name("rename", false, errors))
            .unwrap_or_else(|| plain(ident));
        if format == Format::Avro && Kind::primitive(&short).is_some() {
            errors.at(ident, format!("`{short}` is one of Avro's own types; choose another name"));
        }
        Self {
            name: Name::new(&short, settings.name("namespace", true, errors).as_deref().unwrap_or(enclosing)),
            format,
            aliases: settings.aliases(true, errors),
            doc: doc(attributes),
            recase: settings
                .choice(
                    "rename_all",
                    &CASES.map(|(name, _)| name)[..CASES.len() - usize::from(format == Format::Avro)],
                    errors,
                )
                .map(|position| CASES[position].1),
        }
    }

    /// The name of a field or a variant in the schema.
    pub fn part_name(&self, ident: &Ident, settings: &Settings, errors: &mut Errors) -> String {
        let renamed = match self.format {
            Format::Avro => settings.name("rename", false, errors),
            Format::Json => settings.text("rename", errors).map(|text| text.value()),
        };
        renamed.unwrap_or_else(|| self.recase.map_or_else(|| plain(ident), |recase| recase(&plain(ident))))
    }

    /// The start of the JSON Schema, up to what is particular to its kind.
    pub fn json_opening(&self) -> Template {
        let mut template = Template::default();
        template.raw(r#"{"title":"#).string(self.name.full());
        template.optional("description", self.doc.as_deref()).strings("x-aliases", &self.aliases);
        template
    }

    /// The start of the Avro definition, up to what is particular to its `kind`.
    pub fn opening(&self, kind: &str) -> Template {
        let mut template = Template::default();
        template.raw(r#"{"type":"#).string(kind).key("name").string(self.name.short());
        template.optional("namespace", Some(self.name.namespace()).filter(|namespace| !namespace.is_empty()));
        template.optional("doc", self.doc.as_deref()).strings("aliases", &self.aliases);
        template
    }
}
