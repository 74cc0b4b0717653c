//! A field: its settings, its codec and its part of the schema.

use eventsmith_codegen::emit::Member;
use eventsmith_schema::limits::DECIMAL_DIGITS;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, GenericArgument, PathArguments, Type};

use crate::attributes::{Errors, Settings, doc, string};
use crate::bridge::Bridge;
use crate::container::{Container, Format};
use crate::template::Template;

/// Settings that bear on a type, wherever it stands.
pub const TYPING: [&str; 3] = ["precision", "scale", "unit"];
const OF_A_FIELD: [&str; 5] = ["default", "rename", "alias", "pii", "skip"];
const OF_AN_EVENTS_FIELD: [&str; 3] = ["key", "subject", "since"];

pub struct Field {
    pub ident: Ident,
    pub ty: Type,
    /// Its name in the schema.
    pub name: String,
    pub settings: Settings,
    /// Its Avro codec, or in JSON that of a key. A skipped field has none.
    pub codec: Option<TokenStream>,
    /// An expression for its default, other than an `Option`'s null.
    pub default: Option<TokenStream>,
    pub aliases: Vec<String>,
    pub doc: Option<String>,
}

/// The fields of a struct or a variant.
pub fn read_all(
    fields: &syn::Fields,
    container: &Container,
    in_event: bool,
    bridge: &Bridge,
    errors: &mut Errors,
) -> Vec<Field> {
    let mut all: Vec<Field> = Vec::new();
    for (ident, field) in fields.iter().filter_map(|field| Some((field.ident.as_ref()?, field))) {
        let field = Field::read(ident, field, container, in_event, bridge, errors);
        if field.codec.is_some() && all.iter().any(|other| other.codec.is_some() && other.name == field.name) {
            errors.at(ident, format!("two fields are called `{}` in the schema; rename one", field.name));
        }
        all.push(field);
    }
    all
}

/// Adds the `fields` member, and closes the record.
pub fn describe_all(fields: &[Field], template: &mut Template, bridge: &Bridge) {
    let written = fields.iter().filter_map(|field| Some((field, field.codec.as_ref()?)));
    template.key("fields").list(written, |template, (field, codec)| field.describe(codec, template, bridge)).raw("}");
}

pub fn members(fields: &[Field], bridge: &Bridge) -> Vec<Member> {
    let member = |field: &Field| Member {
        ident: bridge.lend(&field.ident),
        codec: field.codec.as_ref().map(|codec| bridge.lend(codec)),
    };
    fields.iter().map(member).collect()
}

impl Field {
    fn read(
        ident: &Ident,
        field: &syn::Field,
        container: &Container,
        in_event: bool,
        bridge: &Bridge,
        errors: &mut Errors,
    ) -> Self {
        let is_json = container.format == Format::Json;
        let (what, typing) = if is_json { ("a field in JSON", &[][..]) } else { ("a field", &TYPING[..]) };
        let settings =
            Settings::read(&field.attrs, what, &[&OF_A_FIELD[..], typing, &OF_AN_EVENTS_FIELD].concat(), errors);
        for misplaced in
            settings.iter().filter(|setting| !in_event && OF_AN_EVENTS_FIELD.iter().any(|name| setting.name == name))
        {
            errors.at(
                &misplaced.name,
                format!("`{}` belongs on a field of the event itself, which has `#[derive(Event)]`", misplaced.name),
            );
        }
        let skipped = settings.flag("skip", errors).is_some();
        if let Some(other) =
            settings.iter().find(|setting| skipped && setting.name != "skip" && setting.name != "since")
        {
            errors.at(
                &other.name,
                format!("a skipped field is not in the schema, so `{}` does nothing; remove one", other.name),
            );
        }
        let inside_option = wrapped(&field.ty, "Option");
        let default = settings
            .get("default")
            .and_then(|setting| default_value(setting.value.as_ref(), setting.name.span(), inside_option.is_some()));
        let codec = (!skipped).then(|| match inside_option.filter(|_| default.is_some()) {
            _ if is_json => {
                check_mark(&field.ty, &settings, errors);
                let json = respan(&bridge.json, field.ty.span());
                quote_spanned!(field.ty.span()=> #json::AsKey)
            }
            // Before Avro 1.12 a default had to be of the first branch, so null goes last.
            Some(inner) => {
                let (wire, inner) = (&bridge.wire, codec(inner, &settings, bridge, errors));
                quote!(#wire::Nullable<#inner, { #wire::NO_NULL }>)
            }
            None => codec(&field.ty, &settings, bridge, errors),
        });
        let name = container.part_name(ident, &settings, errors);
        let aliases = if is_json {
            settings.texts("alias", errors).iter().map(syn::LitStr::value).collect()
        } else {
            settings.aliases(false, errors)
        };
        Self {
            ident: ident.clone(),
            ty: field.ty.clone(),
            name,
            settings,
            codec,
            default,
            aliases,
            doc: doc(&field.attrs),
        }
    }

    pub fn is_optional(&self) -> bool {
        wrapped(&self.ty, "Option").is_some()
    }

    pub fn is_pii(&self) -> bool {
        self.settings.get("pii").is_some()
    }

    fn describe(&self, codec: &TokenStream, template: &mut Template, Bridge { wire, .. }: &Bridge) {
        template.raw(r#"{"name":"#).string(&self.name).key("type").hole(quote!(#wire::describe::<#codec>));
        template.optional("doc", self.doc.as_deref()).strings("aliases", &self.aliases);
        let ty = &self.ty;
        match &self.default {
            Some(value) => template.hole(quote!(|schema| schema.default_member::<#codec, #ty>(#value))),
            None => template.raw(if self.is_optional() { r#","default":null"# } else { "" }),
        };
        template.raw(if self.is_pii() { r#","x-pii":true}"# } else { "}" });
    }
}

/// A string stands for whatever can be made from it, and a literal in an `Option` for `Some`.
fn default_value(given: Option<&Expr>, span: proc_macro2::Span, optional: bool) -> Option<TokenStream> {
    let Some(given) = given else {
        return (!optional).then(|| quote_spanned!(span=> ::core::default::Default::default()));
    };
    let value = string(given).map_or_else(
        || given.to_token_stream(),
        |text| quote_spanned!(text.span()=> ::core::convert::From::from(#text)),
    );
    match given {
        Expr::Path(path) if optional && path.path.segments.last().is_some_and(|last| last.ident == "None") => None,
        Expr::Lit(_) | Expr::Unary(_) if optional => Some(quote!(::core::option::Option::Some(#value))),
        _ => Some(value),
    }
}

/// The codec of `ty` under `settings`.
pub fn codec(ty: &Type, settings: &Settings, Bridge { wire, .. }: &Bridge, errors: &mut Errors) -> TokenStream {
    refuse_known_misfits(ty, errors);
    let mut bearing =
        settings.iter().filter(|setting| ["precision", "unit", "pii"].iter().any(|name| setting.name == name));
    if let Some((first, second)) = bearing.next().zip(bearing.next()) {
        errors.at(&second.name, format!("no type takes both `{}` and `{}`; remove one", first.name, second.name));
    }
    let units = [quote!(MILLIS), quote!(MICROS), quote!(NANOS)];
    let unit = settings
        .choice("unit", &["millis", "micros", "nanos"], errors)
        .map(|position| &units[position])
        .map(|unit| quote!(#wire::Unit<{ #wire::#unit }>));
    let pii = settings.flag("pii", errors).map(|_| quote!(#wire::Marked));
    let attribute = decimal(ty, settings, errors)
        .map(|[precision, scale]| quote!(#wire::Decimal<#precision, #scale>))
        .or(unit)
        .or(pii);

    check_mark(ty, settings, errors);
    let wire = respan(wire, ty.span());
    let attribute = attribute.map(|attribute| quote!(<#attribute>));
    quote_spanned!(ty.span()=> <#ty as #wire::Field #attribute>::Codec)
}

/// A `Pii` and the `pii` setting go together.
fn check_mark(ty: &Type, settings: &Settings, errors: &mut Errors) {
    match (find(ty, &["Pii"]), settings.get("pii")) {
        (Some(found), None) => errors.at(found, "add `#[event(pii)]` to a field that holds a `Pii`"),
        (None, Some(_)) if find(ty, &["String", "u8"]).is_some() => {
            errors.at(ty, "personal data is held in a `Pii`, as in `Pii<String>` or `Option<Pii<String>>`")
        }
        _ => {}
    }
}

fn decimal(ty: &Type, settings: &Settings, errors: &mut Errors) -> Option<[proc_macro2::Literal; 2]> {
    let (precision, scale) = (settings.number("precision", 1, errors), settings.number("scale", 0, errors));
    let fixed_width = find(ty, &["Decimal"]);
    let most = if fixed_width.is_some() { 28 } else { DECIMAL_DIGITS as u32 };
    match (settings.get("precision"), settings.get("scale")) {
        (None, None) => fixed_width.into_iter().for_each(|found| {
            errors.at(found, "a decimal needs its digits, as in `#[event(precision = 12, scale = 2)]`")
        }),
        (None, Some(alone)) | (Some(alone), None) => errors.at(&alone.name, "give both `precision` and `scale`"),
        (Some(setting), _) if precision > Some(most) => errors
            .at(&setting.value, format!("this type holds up to {most} digits; lower `precision`, or use `BigDecimal`")),
        (_, Some(setting)) if precision.is_some() && scale > precision => {
            errors.at(&setting.value, "`scale` cannot be more than `precision`, which counts all digits")
        }
        _ => {}
    }
    Some([precision?, scale?].map(proc_macro2::Literal::u32_unsuffixed))
}

/// Types that people often try, with a better message than a missing trait would give.
fn refuse_known_misfits(ty: &Type, errors: &mut Errors) {
    if let Some(found) = find(ty, &["u64", "usize", "isize", "i128", "u128"]) {
        errors.at(found, "Avro has no type for every value of this one; use `i64`, or a decimal");
    } else if let Some(inner) = wrapped(ty, "Option").filter(|inner| wrapped(inner, "Option").is_some()) {
        errors.at(inner, "Avro cannot tell `None` from `Some(None)`; take away one `Option`");
    } else if let Type::Reference(_) = ty {
        errors.at(ty, "an event owns its data; use `String`, `Vec` or the type itself");
    }
}

/// The last name in the path `ty`, and the types between its angle brackets.
fn parts(ty: &Type) -> Option<(&Ident, Vec<&Type>)> {
    let last = match ty {
        Type::Group(group) => return parts(&group.elem),
        Type::Path(path) => path.path.segments.last()?,
        _ => return None,
    };
    let arguments = match &last.arguments {
        PathArguments::AngleBracketed(list) => list
            .args
            .iter()
            .filter_map(|argument| if let GenericArgument::Type(ty) = argument { Some(ty) } else { None })
            .collect(),
        _ => Vec::new(),
    };
    Some((&last.ident, arguments))
}

/// `T`, if `ty` is written `wrapper<T>`.
pub fn wrapped<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
    parts(ty).filter(|(name, _)| *name == wrapper)?.1.first().copied()
}

/// The first type in `ty`, itself included, that has one of `names`.
pub fn find<'a>(ty: &'a Type, names: &[&str]) -> Option<&'a Type> {
    let (name, arguments) = parts(ty)?;
    if names.iter().any(|wanted| name == wanted) {
        Some(ty)
    } else {
        arguments.into_iter().find_map(|argument| find(argument, names))
    }
}

/// `path`, as if written at `span`. When every use of a type has the same place, rustc reports a
/// mistake in it once, and there.
pub fn respan(path: &TokenStream, span: proc_macro2::Span) -> TokenStream {
    let moved = |mut token: proc_macro2::TokenTree| {
        token.set_span(span);
        token
    };
    path.clone().into_iter().map(moved).collect()
}
