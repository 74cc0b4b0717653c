//! Makes up events: the smallest that shows a break, and a full one for a golden payload.

use super::Breaks;
use crate::avro::{Kind, Logical, Node, Schema, TypeId, Types};
use crate::binary::{Fault, Reader, Writer};
use crate::json::Json;
use crate::limits::DEFAULT_VALUES;
use crate::plain;
use crate::project::AnySchema;
use crate::resolve::{Change, Difference, Plan, Rules, Turn};

/// A value of some schema.
#[derive(Clone, Debug)]
pub struct Sample {
    /// Its bytes.
    pub datum: Vec<u8>,
    /// Its plain JSON.
    pub json: String,
}

impl Sample {
    /// A JSON document, which is its own bytes.
    #[cfg(feature = "json-project")]
    pub(super) fn of_json(json: &Json) -> Self {
        Self { datum: json.to_string().into_bytes(), json: json.to_string() }
    }
}

/// An event that shows a break.
#[derive(Clone, Debug)]
pub struct Example {
    /// Who reads it. It was written with the other side's schema.
    pub read_by: Breaks,
    /// The event.
    pub event: Sample,
    /// Whether decoding it failed. Otherwise it decodes, and `outcome` says what is amiss.
    pub fails: bool,
    /// What came of it.
    pub outcome: String,
}

impl Example {
    /// `old` or `new`.
    pub fn written_with(&self) -> &'static str {
        if self.read_by == Breaks::OldConsumers { "new" } else { "old" }
    }

    /// Writes an event that meets `difference`, and reads it by `plan` to see what happens.
    pub(super) fn of(plan: &Plan, difference: &Difference, read_by: Breaks) -> Option<Self> {
        if difference.change == Change::OtherDefault {
            return None;
        }
        // Bytes that are no UTF-8 show what a reader of strings cannot take.
        let text = if difference.change == Change::Narrowed && difference.writer_type == "bytes" {
            None
        } else {
            Some("text")
        };
        let event = make(plan.writer(), |maker, root, out| maker.towards(root, &difference.route, text, out))?;
        let (fails, outcome) = match (read(plan, &event.datum), &difference.change) {
            (Ok(json), Change::PiiMark { on_reader: true }) => {
                (false, format!("it is read as {json}, with clear text where ciphertext is expected"))
            }
            (Ok(json), Change::PiiMark { .. }) => {
                (false, format!("it is read as {json}; once that is encrypted, the ciphertext is taken for the value"))
            }
            (Ok(json), _) => (false, format!("it is read as {json}")),
            (Err(error), change) => {
                // Another gap may stop the decoder first, and has a finding of its own.
                let cause = if change.is_gap() { difference.to_string() } else { error };
                let heedless =
                    Plan::with_rules(plan.writer(), plan.reader(), Rules { ignore_meaning: true, ..Rules::default() });
                let elsewhere = read(&heedless, &event.datum)
                    .map(|json| format!("; an Avro library that ignores logical types reads {json}"));
                (true, format!("decoding fails: {cause}{}", elsewhere.unwrap_or_default()))
            }
        };
        Some(Self { read_by, event, fails, outcome })
    }

    /// The smallest event of `schema`, for a break that lies outside its payload.
    pub(super) fn any(schema: &AnySchema, read_by: Breaks, outcome: String) -> Option<Self> {
        let event = match schema {
            AnySchema::Avro(schema) => make(schema, Maker::smallest)?,
            #[cfg(feature = "json-project")]
            AnySchema::Json(schema) => Sample::of_json(&schema.smallest()?),
        };
        Some(Self { read_by, event, fails: false, outcome })
    }
}

fn read(plan: &Plan, datum: &[u8]) -> Result<String, String> {
    let (mut reader, mut out) = (Reader::new(datum), Writer::default());
    plan.transcode(&mut reader, &mut out)
        .map_err(|fault| plan.explain(fault, datum, datum.len() - reader.rest().len()).1)?;
    let text = plain::to_json(plan.reader(), out.written()).map_err(|fault| fault.to_string())?;
    // Printing lets through what a typed reader would not, such as text that is no UUID.
    let json = Json::parse(&text, Default::default(), &mut Default::default());
    json.map_or(Ok(Vec::new()), |json| plain::encode(plan.reader(), &json)).map_err(|mismatch| mismatch.to_string())?;
    Ok(text)
}

/// A value of `schema` with something in every field. It is the same on every run and in every
/// release, since users keep it in snapshots. There is none for a type that only contains itself.
pub fn sample(schema: &Schema) -> Option<Sample> {
    make(schema, |maker, root, out| maker.telling(root, "text", out)).or_else(|| make(schema, Maker::smallest))
}

fn make<'a>(
    schema: &'a Schema,
    write: impl FnOnce(&mut Maker<'a>, &'a Node, &mut Writer) -> Result<(), Fault>,
) -> Option<Sample> {
    let mut out = Writer::default();
    write(&mut Maker { types: schema.types(), open: Vec::new(), values_left: DEFAULT_VALUES }, schema.root(), &mut out)
        .ok()?;
    let datum = out.into_bytes();
    Some(Sample { json: plain::to_json(schema, &datum).ok()?, datum })
}

/// 2025-01-31T09:30:00Z, far enough from 1970 to show a change of unit.
const SOME_SECOND: i64 = 1_738_315_800;

struct Maker<'a> {
    types: &'a Types,
    /// The records being written. Entering one again would never end.
    open: Vec<TypeId>,
    values_left: usize,
}

impl<'a> Maker<'a> {
    /// Follows `route`, with the least of everything beside it and a telling value at its end,
    /// made from `text`. With none, that value is a `bytes` that is not text.
    fn towards(&mut self, node: &'a Node, route: &[Turn], text: Option<&str>, out: &mut Writer) -> Result<(), Fault> {
        match (route.split_first(), &node.kind) {
            (Some((Turn::Field(wanted), rest)), Kind::Record(id)) => {
                for (index, field) in self.types[*id].fields().iter().enumerate() {
                    if index == *wanted {
                        self.towards(&field.node, rest, text, out)?
                    } else {
                        self.smallest(&field.node, out)?
                    }
                }
                Ok(())
            }
            (Some((Turn::Item, rest)), _) => {
                self.one_item(node, out, |maker, inner, out| maker.towards(inner, rest, text, out))
            }
            (Some((Turn::Branch(index), rest)), Kind::Union(branches)) => {
                out.index(*index);
                self.towards(&branches[*index], rest, text, out)
            }
            (Some((Turn::Symbol(index), _)), _) => {
                out.index(*index);
                Ok(())
            }
            (_, Kind::Record(_)) => self.smallest(node, out),
            _ => match text {
                Some(text) => self.telling(node, text, out),
                None => {
                    out.bytes(&[0xff]);
                    Ok(())
                }
            },
        }
    }

    fn smallest(&mut self, node: &'a Node, out: &mut Writer) -> Result<(), Fault> {
        self.count(node)?;
        match &node.kind {
            Kind::Record(id) => self.record(*id, out, |maker, field, out| maker.smallest(&field.node, out)),
            Kind::Union(branches) => self.first_branch(
                branches,
                out,
                |branch| (!branch.is_null(), matches!(branch.kind, Kind::Record(_))),
                Self::smallest,
            ),
            Kind::Boolean | Kind::Int | Kind::Long | Kind::Array(_) | Kind::Map(_) => {
                out.long(0);
                Ok(())
            }
            Kind::String | Kind::Bytes if node.logical.is_none() => {
                out.bytes(b"");
                Ok(())
            }
            _ => self.telling(node, "", out),
        }
    }

    /// A value that is neither null nor zero, so that losing or misreading it shows.
    fn telling(&mut self, node: &'a Node, text: &str, out: &mut Writer) -> Result<(), Fault> {
        self.count(node)?;
        match (&node.kind, node.logical) {
            (Kind::Record(id), _) => {
                self.record(*id, out, |maker, field, out| maker.telling(&field.node, &field.name, out))?
            }
            (Kind::Union(branches), _) => {
                self.first_branch(branches, out, Node::is_null, |maker, branch, out| maker.telling(branch, text, out))?
            }
            (Kind::Array(_) | Kind::Map(_), _) => {
                let mut filled = Writer::default();
                let outcome = self.one_item(node, &mut filled, |maker, inner, out| maker.telling(inner, text, out));
                out.raw(if outcome.is_ok() { filled.written() } else { &[0] });
            }
            (Kind::Null, _) => {}
            (Kind::Boolean, _) => out.boolean(true),
            (Kind::Float, _) => out.float(1.5),
            (Kind::Double, _) => out.double(1.5),
            (Kind::Enum(id), _) => out.index(self.types[*id].symbols().first().map(|_| 0).ok_or(Fault::InvalidSymbol)?),
            (_, Some(Logical::Date)) => out.long(SOME_SECOND / 86_400),
            (_, Some(Logical::Time(unit))) => out.long(SOME_SECOND % 86_400 * unit.per_second()),
            (_, Some(Logical::Timestamp(unit) | Logical::LocalTimestamp(unit))) => {
                out.long(SOME_SECOND * unit.per_second())
            }
            (Kind::Int | Kind::Long, _) => out.long(7),
            (Kind::String, Some(_)) => out.bytes(b"0194bbb2-3dc0-7000-8000-000000000001"),
            (Kind::String | Kind::Bytes, None) => out.bytes(text.as_bytes()),
            (_, Some(Logical::BigDecimal)) => out.bytes(&[4, 0x04, 0xe2, 4]),
            (kind, logical) => {
                // 1250, which is 12.50 at a scale of 2.
                let digits: &[u8] =
                    if matches!(logical, Some(Logical::Decimal { precision: 4.., .. })) { &[0x04, 0xe2] } else { &[1] };
                match kind {
                    Kind::Fixed(id) => {
                        let size = self.types[*id].size();
                        out.raw(&[&vec![0; size], digits].concat()[digits.len()..]);
                    }
                    _ => out.bytes(digits),
                }
            }
        }
        Ok(())
    }

    fn count(&mut self, node: &Node) -> Result<(), Fault> {
        let cost = 1 + node.id().map_or(0, |id| self.types[id].size() / 16);
        self.values_left = self.values_left.checked_sub(cost).ok_or(Fault::TooManyItems)?;
        Ok(())
    }

    fn record(
        &mut self,
        id: TypeId,
        out: &mut Writer,
        mut write: impl FnMut(&mut Self, &'a crate::avro::Field, &mut Writer) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if self.open.contains(&id) {
            return Err(Fault::TooDeep);
        }
        self.open.push(id);
        let outcome = self.types[id].fields().iter().try_for_each(|field| write(self, field, out));
        self.open.pop();
        outcome
    }

    fn one_item(
        &mut self,
        container: &'a Node,
        out: &mut Writer,
        mut write: impl FnMut(&mut Self, &'a Node, &mut Writer) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        out.items(container.children().iter(), |inner, out| {
            if let Kind::Map(_) = container.kind {
                out.bytes(b"key");
            }
            write(self, inner, out)
        })
    }

    /// Writes the first branch, in the order of `rank`, that has a value.
    fn first_branch<K: Ord>(
        &mut self,
        branches: &'a [Node],
        out: &mut Writer,
        rank: impl Fn(&Node) -> K,
        mut write: impl FnMut(&mut Self, &'a Node, &mut Writer) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut order: Vec<usize> = (0..branches.len()).collect();
        order.sort_by_key(|&index| rank(&branches[index]));
        let written = order.into_iter().find_map(|index| {
            let mut attempt = Writer::default();
            attempt.index(index);
            write(self, &branches[index], &mut attempt).ok().map(|()| attempt)
        });
        out.raw(written.ok_or(Fault::InvalidBranch)?.written());
        Ok(())
    }
}
