//! Partition keys: which fields can be one, and how each is encoded.

use crate::avro::{Field, Kind, Logical, Node, TypeId, Types};
use crate::diagnostic::{Code, Diagnostics, suggest};
use crate::source::Span;

/// The fields that decide an event's partition.
#[derive(Clone, Debug)]
pub struct Key {
    /// The fields, in order.
    pub parts: Vec<KeyPart>,
    /// Where the first was named.
    pub span: Span,
}

/// One field of a key.
#[derive(Clone, Debug)]
pub struct KeyPart {
    /// The way to it, as written: `customer.id`.
    pub path: String,
    /// That way, as a record and the position of a field in it for each step.
    pub steps: Vec<(TypeId, usize)>,
    /// The name of its encoding. Keys of the same encoding and value have the same bytes.
    pub encoding: &'static str,
}

impl Key {
    /// The encodings of the parts: `string`, or `string+long`.
    pub fn encoding(&self) -> String {
        self.parts.iter().map(|part| part.encoding).collect::<Vec<_>>().join("+")
    }
}

impl KeyPart {
    /// Whether `path` named this field, under the present names or former ones.
    pub fn was_called(&self, path: &str, types: &Types) -> bool {
        let known_as = |(name, &(record, index)): (&str, &(TypeId, usize))| {
            let fields = types[record].fields();
            // An alias counts for nothing while another field still has that name.
            match fields.iter().position(|field| field.name == name) {
                Some(position) => position == index,
                None => fields[index].aliases.iter().any(|alias| alias == name),
            }
        };
        path.split('.').count() == self.steps.len() && path.split('.').zip(&self.steps).all(known_as)
    }
}

pub(super) fn read(
    record: TypeId,
    paths: &[(String, Span)],
    event_span: Span,
    types: &Types,
    diagnostics: &mut Diagnostics,
) -> Option<Key> {
    let Some(&(_, span)) = paths.first() else {
        let fix = r#"name the field whose events must stay in order: "key": ["order_id"]"#;
        diagnostics.error(
            Code::InvalidKey,
            event_span,
            format!("`{}` has no partition key", types[record].name.short()),
            fix,
        );
        return None;
    };
    let parts: Vec<Option<KeyPart>> =
        paths.iter().map(|(path, span)| part(record, path, *span, "key", types, diagnostics)).collect();
    Some(Key { parts: parts.into_iter().collect::<Option<_>>()?, span })
}

/// Follows `path` from `record` to a field that can be a key, or a subject, as `role` says.
pub(super) fn part(
    record: TypeId,
    path: &str,
    span: Span,
    role: &str,
    types: &Types,
    diagnostics: &mut Diagnostics,
) -> Option<KeyPart> {
    let (mut record, mut steps) = (record, Vec::new());
    let mut names = path.split('.').peekable();
    loop {
        let (name, fields) = (names.next()?, types[record].fields());
        let Some(index) = fields.iter().position(|field| field.name == name) else {
            let message =
                format!("the {role} `{path}` is missing: {} has no field `{name}`", types[record].name.short());
            diagnostics.error(
                Code::InvalidKey,
                span,
                message,
                suggest(name, fields.iter().map(|field| field.name.as_str())),
            );
            return None;
        };
        steps.push((record, index));
        let field = &fields[index];
        let outcome = match (&field.node.kind, names.peek()) {
            _ if field.node.is_broken() => return None,
            (Kind::Record(inner), Some(_)) => {
                record = *inner;
                continue;
            }
            (_, Some(_)) if field.node.null_branch().is_none() => Err(("is not a record", "end the path there")),
            _ => encoding(field),
        };
        return match outcome {
            Ok(encoding) => Some(KeyPart { path: path.to_owned(), steps, encoding }),
            Err((flaw, fix)) => {
                diagnostics
                    .error(Code::InvalidKey, span, format!("`{path}` cannot be the {role}: `{name}` {flaw}"), fix)
                    .related(field.span, "this field");
                None
            }
        };
    }
}

/// Named for the JVM serializer that writes the same bytes. The error is a flaw and a fix.
fn encoding(field: &Field) -> Result<&'static str, (&'static str, &'static str)> {
    let Node { kind, logical, .. } = &field.node;
    Ok(match (kind, logical) {
        _ if field.pii => {
            return Err((
                "is personal data, and keys travel in the clear",
                "use an id that says nothing about the person",
            ));
        }
        _ if field.node.null_branch().is_some() => {
            return Err(("is nullable", "make it required, or choose a field that every event has"));
        }
        (Kind::Float | Kind::Double, _) => {
            return Err(("is a float, and equal floats can differ in their bytes", "use a string or an integer"));
        }
        (_, Some(Logical::Decimal { .. } | Logical::BigDecimal | Logical::Duration)) => {
            return Err(("is a quantity, not an identity", "use a string or an integer"));
        }
        (Kind::String | Kind::Enum(_), _) | (_, Some(Logical::Uuid)) => "string",
        (Kind::Int, _) => "int",
        (Kind::Long, _) => "long",
        (Kind::Boolean, _) => "boolean",
        (Kind::Bytes | Kind::Fixed(_), _) => "bytes",
        _ => {
            return Err((
                "is not a single value",
                "name a string or an integer, by a path such as `customer.id` if it is in a record",
            ));
        }
    })
}
