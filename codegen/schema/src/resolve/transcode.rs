//! Rewrites a writer's data as the reader would have written it, for tools that have no Rust type.

use super::{Change, Plan, Planned};
use crate::avro::{Kind, Node, Place, locate, skip};
use crate::binary::{Fault, Reader, Writer};

impl Plan {
    /// Reads one value of the writer's schema, and appends it to `out` in the reader's.
    pub fn transcode<'a>(&'a self, reader: &mut Reader<'a>, out: &mut Writer) -> Result<(), Fault> {
        self.copy(self.reader.root(), self.start().enter(reader)?, reader, out)
    }

    /// Says where and why reading `bytes` stopped with `fault` after `consumed` of them.
    pub fn explain(&self, fault: Fault, bytes: &[u8], consumed: usize) -> (Place, String) {
        let place = locate(&self.writer, bytes, if fault.is_structural() { usize::MAX } else { consumed });
        if fault != Fault::Incompatible {
            return (place, fault.to_string());
        }
        // A symbol or a branch is read before it is found wanting; other gaps stop the decoder first.
        let read_first =
            |change: &Change| matches!(change, Change::MissingSymbol(_) | Change::MissingBranch | Change::WrongType);
        let ahead = locate(&self.writer, bytes, consumed + 1);
        let (field_behind, field_ahead) = (without_indexes(&place.path), without_indexes(&ahead.path));
        let behind =
            self.gaps().find(|gap| read_first(&gap.change) && gap.path == field_behind).map(|gap| (place, gap));
        let found = behind.or_else(|| {
            Some((ahead.clone(), self.gaps().find(|gap| field_ahead.starts_with(&gap.path)).or(self.gaps().next())?))
        });
        found.map_or_else(
            || (ahead, fault.to_string()),
            |(place, gap)| (Place { path: String::new(), ..place }, gap.to_string()),
        )
    }

    fn copy<'a>(
        &self,
        node: &Node,
        planned: Option<Planned<'a>>,
        reader: &mut Reader<'a>,
        out: &mut Writer,
    ) -> Result<(), Fault> {
        let types = self.reader.types();
        let Some(planned) = planned else {
            let start = reader.rest();
            skip(types, node, reader)?;
            out.raw(&start[..start.len() - reader.rest().len()]);
            return Ok(());
        };
        match &node.kind {
            Kind::Float => out.float(planned.float(reader)?),
            Kind::Double => out.double(planned.double(reader)?),
            Kind::Enum(_) => out.index(planned.symbol(reader)?),
            Kind::Union(branches) => {
                let (index, planned) = planned.branch()?;
                out.index(index);
                self.copy(&branches[index], planned.enter(reader)?, reader, out)?;
            }
            Kind::Array(inner) | Kind::Map(inner) => {
                let (planned, mut items, mut count) = (planned.items()?, Writer::default(), 0);
                reader.items(|reader| {
                    count += 1;
                    if let Kind::Map(_) = node.kind {
                        items.bytes(reader.bytes()?);
                    }
                    self.copy(inner, planned.enter(reader)?, reader, &mut items)
                })?;
                if count > 0 {
                    out.index(count);
                    out.raw(items.written());
                }
                out.index(0);
            }
            Kind::Record(id) => {
                let mut fields = planned.fields()?;
                reader.enter_record()?;
                for (index, field) in types[*id].fields().iter().enumerate() {
                    let read = fields.advance(index, reader)?;
                    self.copy(&field.node, read.planned, reader, out)?;
                    if let Some(resume) = read.resume {
                        reader.jump(resume);
                    }
                }
                reader.leave_record();
                fields.finish(reader)?;
            }
            _ => return Err(Fault::Incompatible),
        }
        Ok(())
    }
}

/// `items[2].price` as `items.price`.
fn without_indexes(path: &str) -> String {
    path.split('.').map(|step| step.split('[').next().unwrap_or(step)).collect::<Vec<_>>().join(".")
}
