//! Follows a [`Plan`] through data. Generated decoders and the transcoder both go through here.

use smallvec::SmallVec;

use super::{FieldPlan, Pass, Plan, RecordPlan, Step};
use crate::avro::{Node, skip};
use crate::binary::{Fault, Reader};

/// The part of a plan that reads one value. Call [`enter`](Self::enter), and then the method for
/// the reader's type; any other gives [`Fault::Incompatible`].
#[derive(Clone, Copy, Debug)]
pub struct Planned<'a> {
    plan: &'a Plan,
    step: &'a Step,
}

impl<'a> Planned<'a> {
    #[inline]
    pub(super) fn new(plan: &'a Plan, step: &'a Step) -> Self {
        Self { plan, step }
    }

    /// Reads the writer's choice of branch, if it had one. `None` means that the value can be read
    /// as if the reader had written it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn enter(self, reader: &mut Reader<'_>) -> Result<Option<Self>, Fault> {
        let step = match self.step {
            Step::FromUnion(branches) => branches.get(reader.index()?).ok_or(Fault::InvalidBranch)?,
            step => step,
        };
        match step {
            Step::Same => Ok(None),
            Step::Gap => Err(Fault::Incompatible),
            step => Ok(Some(Self { step, ..self })),
        }
    }

    /// Whether this is a record whose every field is [unchanged](Fields::unchanged) or a
    /// [default](Fields::default), as it is between revisions that only add fields at the end.
    #[inline]
    pub fn is_in_order(self) -> bool {
        matches!(self.step, Step::Record(index) if self.plan.records[*index].in_order)
    }

    /// A `float`, from an integer.
    #[inline]
    pub fn float(self, reader: &mut Reader<'_>) -> Result<f32, Fault> {
        if let Step::FromInteger = self.step { Ok(reader.long()? as f32) } else { Err(Fault::Incompatible) }
    }

    /// A `double`, from an integer or a `float`.
    #[inline]
    pub fn double(self, reader: &mut Reader<'_>) -> Result<f64, Fault> {
        match self.step {
            Step::FromInteger => Ok(reader.long()? as f64),
            Step::FromFloat => Ok(reader.float()?.into()),
            _ => Err(Fault::Incompatible),
        }
    }

    /// The plan for an array's items or a map's values.
    #[inline]
    pub fn items(self) -> Result<Self, Fault> {
        if let Step::Items(step) = self.step { Ok(Self { step, ..self }) } else { Err(Fault::Incompatible) }
    }

    /// The number of the reader's symbol.
    #[inline]
    pub fn symbol(self, reader: &mut Reader<'_>) -> Result<usize, Fault> {
        let Step::Symbols(mapping) = self.step else { return Err(Fault::Incompatible) };
        mapping.get(reader.index()?).ok_or(Fault::InvalidSymbol)?.ok_or(Fault::Incompatible)
    }

    /// The number of the reader's branch, and the plan for what is in it.
    #[inline]
    pub fn branch(self) -> Result<(usize, Self), Fault> {
        if let Step::IntoBranch(index, step) = self.step {
            Ok((*index, Self { step, ..self }))
        } else {
            Err(Fault::Incompatible)
        }
    }

    /// The plans for a record's fields, in the reader's order.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn fields(self) -> Result<Fields<'a>, Fault> {
        match self.step {
            Step::Record(index) if !self.plan.records[*index].has_gap => {
                let record = &self.plan.records[*index];
                Ok(Fields { plan: self.plan, record, marks: SmallVec::new() })
            }
            _ => Err(Fault::Incompatible),
        }
    }
}

/// A record being read.
#[derive(Debug)]
pub struct Fields<'a> {
    plan: &'a Plan,
    record: &'a RecordPlan,
    /// Where the fields start that were passed over and are still wanted.
    marks: SmallVec<[&'a [u8]; 4]>,
}

/// How to read the field at which [`Fields::advance`] has put the reader.
#[derive(Clone, Copy, Debug)]
pub struct FieldRead<'a> {
    /// The plan for its value, unless that can be read as if the reader had written it.
    pub planned: Option<Planned<'a>>,
    /// Where to [`jump`](Reader::jump) back to afterwards, if the value lies elsewhere.
    pub resume: Option<&'a [u8]>,
}

impl<'a> Fields<'a> {
    /// A bit for each of the first 64 fields, set if it needs no [`advance`](Self::advance): it comes
    /// next, as the reader would have written it.
    #[inline]
    pub fn unchanged(&self) -> u64 {
        self.record.same
    }

    /// The encoded default of the field `index`, if the writer lacks it. Such a field needs no
    /// [`advance`](Self::advance) either.
    #[inline]
    pub fn default(&self, index: usize) -> Option<&'a [u8]> {
        if let Some(FieldPlan::Default(datum)) = self.record.fields.get(index) { Some(datum) } else { None }
    }

    /// Moves `reader` to the value of the reader's field `index`. Fields are taken in order.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn advance(&mut self, index: usize, reader: &mut Reader<'a>) -> Result<FieldRead<'a>, Fault> {
        let (step, resume) = match self.record.fields.get(index).ok_or(Fault::Incompatible)? {
            FieldPlan::Same => return Ok(FieldRead { planned: None, resume: None }),
            FieldPlan::Default(datum) => return Ok(FieldRead { planned: None, resume: Some(reader.jump(datum)) }),
            FieldPlan::Behind(mark, step) => (step, Some(reader.jump(self.marks[*mark]))),
            FieldPlan::Ahead(passes, step) => {
                if !passes.is_empty() {
                    self.pass(passes, reader)?;
                }
                (step, None)
            }
        };
        Ok(FieldRead { planned: Planned::new(self.plan, step).enter(reader)?, resume })
    }

    fn pass(&mut self, passes: &[Pass], reader: &mut Reader<'a>) -> Result<(), Fault> {
        for Pass { node, mark } in passes {
            if *mark {
                // The field is charged to the budget when it is read, so a copy looks for its end.
                let mut scout = reader.clone();
                skip(self.plan.writer.types(), node, &mut scout)?;
                self.marks.push(reader.jump(scout.rest()));
            } else {
                self.drop_field(node, reader)?;
            }
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop_field(&self, node: &Node, reader: &mut Reader<'a>) -> Result<(), Fault> {
        let before = reader.rest().len();
        skip(self.plan.writer.types(), node, reader)?;
        if reader.rest().len() == before { reader.charge(1) } else { Ok(()) }
    }

    /// Moves `reader` past the rest of the record.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn finish(&self, reader: &mut Reader<'a>) -> Result<(), Fault> {
        for node in &self.record.trailing {
            self.drop_field(node, reader)?;
        }
        Ok(())
    }
}
