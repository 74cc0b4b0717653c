//! A type's schema as JSON, with holes for what a derive cannot see: the types of its fields.

use eventsmith_schema::avro::REFERENCE_MARK;
use eventsmith_schema::json::quote as json_string;
use proc_macro2::TokenStream;
use quote::quote;

#[derive(Default)]
pub struct Template {
    text: String,
    holes: Vec<TokenStream>,
}

impl Template {
    /// Adds JSON of our own.
    pub fn raw(&mut self, json: &str) -> &mut Self {
        self.text += json;
        self
    }

    /// Adds a user's text, as a JSON string.
    pub fn string(&mut self, text: &str) -> &mut Self {
        self.raw(&json_string(text).replace(REFERENCE_MARK, "\\u0040"))
    }

    /// Adds the comma and the key of a member that is not the first.
    pub fn key(&mut self, key: &str) -> &mut Self {
        self.raw(",").string(key).raw(":")
    }

    /// Adds a member, if there is text for it.
    pub fn optional(&mut self, key: &str, text: Option<&str>) -> &mut Self {
        match text {
            Some(text) => self.key(key).string(text),
            None => self,
        }
    }

    pub fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) -> &mut Self {
        self.raw("[");
        for (index, item) in items.into_iter().enumerate() {
            write(self.raw(if index > 0 { "," } else { "" }), item);
        }
        self.raw("]")
    }

    /// Adds a member that lists `texts`, if there are any.
    pub fn strings(&mut self, key: &str, texts: &[String]) -> &mut Self {
        if texts.is_empty() { self } else { self.key(key).list(texts, |template, text| _ = template.string(text)) }
    }

    /// Adds a hole, which the function `fill` writes when the schema is put together.
    pub fn hole(&mut self, fill: TokenStream) -> &mut Self {
        self.text.push(REFERENCE_MARK);
        self.holes.push(fill);
        self
    }

    /// A call that writes this as the definition of `name`.
    pub fn named(&self, name: &str) -> TokenStream {
        let (text, holes) = (&self.text, &self.holes);
        quote!(schema.named::<Self>(#name, #text, &[#(#holes),*]))
    }

    /// A call that writes this, unless the type is inside another.
    pub fn at_root(&self) -> TokenStream {
        let (text, holes) = (&self.text, &self.holes);
        quote!(schema.fill_at_root(#text, &[#(#holes),*]))
    }

    /// Adds all of `other`.
    pub fn append(&mut self, other: Self) -> &mut Self {
        self.holes.extend(other.holes);
        self.raw(&other.text)
    }

    /// A call that writes this as it is.
    pub fn unnamed(&self) -> TokenStream {
        let (text, holes) = (&self.text, &self.holes);
        quote!(schema.fill(#text, &[#(#holes),*]))
    }
}
