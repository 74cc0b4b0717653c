//! How the data was written: with the reader's own schema, or with another, under a plan.
//!
//! A generated decoder is written once, over [`Source`]. For [`Exact`] all of this compiles away.

use eventsmith_schema::resolve::{self, FieldRead, Planned};

use super::{Decode, Fault, Reader, Result};

/// Answers a decoder's questions about how one value was written.
pub trait Source<'a>: Copy {
    /// Whether each field is known to be unchanged or a default.
    const IN_ORDER: bool = false;

    /// Reads a value inside the present one.
    fn read<C: Decode<'a, T> + ?Sized, T>(self, input: &mut Reader<'a>) -> Result<T>;

    /// Reads such a value into `value`.
    fn read_into<C: Decode<'a, T> + ?Sized, T>(self, value: &mut T, input: &mut Reader<'a>) -> Result;

    /// The plan for the present value, if there is one.
    fn planned(self) -> Option<Planned<'a>>;

    /// The source of an array's items or a map's values.
    fn items(self) -> Result<Self>;

    /// The number of the reader's branch, and the source of what is in it.
    fn branch(self, input: &mut Reader<'a>) -> Result<(usize, Self)>;

    /// The number of the reader's symbol.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn symbol(self, input: &mut Reader<'a>) -> Result<usize> {
        match self.planned() {
            Some(planned) => planned.symbol(input),
            None => input.index(),
        }
    }
}

/// The data was written with the reader's own schema.
#[derive(Clone, Copy, Debug)]
pub struct Exact;

impl<'a> Source<'a> for Exact {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read<C: Decode<'a, T> + ?Sized, T>(self, input: &mut Reader<'a>) -> Result<T> {
        C::read(input, self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read_into<C: Decode<'a, T> + ?Sized, T>(self, value: &mut T, input: &mut Reader<'a>) -> Result {
        C::read_into(value, input, self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn planned(self) -> Option<Planned<'a>> {
        None
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn items(self) -> Result<Self> {
        Ok(self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn branch(self, input: &mut Reader<'a>) -> Result<(usize, Self)> {
        Ok((input.index()?, self))
    }
}

impl<'a> Source<'a> for Planned<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read<C: Decode<'a, T> + ?Sized, T>(self, input: &mut Reader<'a>) -> Result<T> {
        match self.enter(input)? {
            Some(planned) => follow::<C, T>(input, planned),
            None => C::read(input, Exact),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read_into<C: Decode<'a, T> + ?Sized, T>(self, value: &mut T, input: &mut Reader<'a>) -> Result {
        match self.enter(input)? {
            Some(planned) => C::read_into(value, input, planned),
            None => C::read_into(value, input, Exact),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn planned(self) -> Option<Planned<'a>> {
        Some(self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn items(self) -> Result<Self> {
        Planned::items(self)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn branch(self, _: &mut Reader<'a>) -> Result<(usize, Self)> {
        Planned::branch(self)
    }
}

/// Reads a value under a plan that has been entered.
#[cfg_attr(not(debug_assertions), inline(always))]
fn follow<'a, C: Decode<'a, T> + ?Sized, T>(input: &mut Reader<'a>, planned: Planned<'a>) -> Result<T> {
    if C::IS_RECORD && planned.is_in_order() { C::read(input, InOrder(planned)) } else { C::read(input, planned) }
}

/// The plan of a record that [is in order](Planned::is_in_order), as nearly all are. Its decoder
/// makes no call, and so builds the record in registers.
#[derive(Clone, Copy, Debug)]
pub(super) struct InOrder<'a>(pub Planned<'a>);

impl<'a> Source<'a> for InOrder<'a> {
    const IN_ORDER: bool = true;

    fn read<C: Decode<'a, T> + ?Sized, T>(self, input: &mut Reader<'a>) -> Result<T> {
        self.0.read::<C, T>(input)
    }

    fn read_into<C: Decode<'a, T> + ?Sized, T>(self, value: &mut T, input: &mut Reader<'a>) -> Result {
        self.0.read_into::<C, T>(value, input)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn planned(self) -> Option<Planned<'a>> {
        Some(self.0)
    }

    fn items(self) -> Result<Self> {
        Err(Fault::Incompatible)
    }

    fn branch(self, _: &mut Reader<'a>) -> Result<(usize, Self)> {
        Err(Fault::Incompatible)
    }
}

/// A record being read, field by field in the reader's order.
#[derive(Debug)]
pub struct Fields<'r, 'a, S> {
    input: &'r mut Reader<'a>,
    from: S,
    plans: Option<resolve::Fields<'a>>,
    /// See [`resolve::Fields::unchanged`]. Testing a bit is all that most fields cost.
    unchanged: u64,
    next: usize,
}

impl<'r, 'a, S: Source<'a>> Fields<'r, 'a, S> {
    /// Starts a record.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn begin(input: &'r mut Reader<'a>, from: S) -> Result<Self> {
        Self::under(from.planned(), input, from)
    }

    /// Starts a record that is a union's branch and has no codec of its own.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn begin_branch(input: &'r mut Reader<'a>, from: S) -> Result<Self> {
        Self::under(from.planned().map_or(Ok(None), |planned| planned.enter(input))?, input, from)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn under(planned: Option<Planned<'a>>, input: &'r mut Reader<'a>, from: S) -> Result<Self> {
        let plans = match planned {
            Some(planned) => Some(planned.fields()?),
            None => None,
        };
        Ok(Self { unchanged: plans.as_ref().map_or(u64::MAX, resolve::Fields::unchanged), input, from, plans, next: 0 })
    }

    /// Steps to the next field, and gives its number unless it can be read as it stands.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn changed(&mut self) -> Option<usize> {
        let index = self.next;
        self.next += 1;
        let is_unchanged = self.from.planned().is_none() || (index < 64 && self.unchanged >> index & 1 == 1);
        (!is_unchanged).then_some(index)
    }

    /// Reads the next field.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn read<C: Decode<'a, T>, T>(&mut self) -> Result<T> {
        match self.changed() {
            None => C::read(self.input, Exact),
            Some(index) => self.resolve(
                index,
                #[cfg_attr(not(debug_assertions), inline(always))]
                |input, planned| match planned {
                    Some(planned) => follow::<C, T>(input, planned),
                    None => C::read(input, Exact),
                },
            ),
        }
    }

    /// Reads the next field into `value`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn read_into<C: Decode<'a, T>, T>(&mut self, value: &mut T) -> Result {
        match self.changed() {
            None => C::read_into(value, self.input, Exact),
            Some(index) => self.resolve(
                index,
                #[cfg_attr(not(debug_assertions), inline(always))]
                |input, planned| match planned {
                    Some(planned) => C::read_into(value, input, planned),
                    None => C::read_into(value, input, Exact),
                },
            ),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn resolve<T>(
        &mut self,
        index: usize,
        read: impl FnOnce(&mut Reader<'a>, Option<Planned<'a>>) -> Result<T>,
    ) -> Result<T> {
        match self.plans.as_ref().and_then(|plans| plans.default(index)) {
            Some(datum) => read(&mut Reader::new(datum), None),
            None if S::IN_ORDER => Err(Fault::Incompatible),
            None => self.input.aside(|input| resolve_field(self.plans.as_mut(), index, input, read)),
        }
    }

    /// Passes over the fields that the reader does not want.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn end(&mut self) -> Result {
        match (self.from.planned(), &self.plans) {
            (Some(_), Some(plans)) => plans.finish(self.input),
            _ => Ok(()),
        }
    }
}

/// Kept out of line, so that a record's decoder holds each field's code only once.
#[inline(never)]
fn resolve_field<'a, T>(
    plans: Option<&mut resolve::Fields<'a>>,
    index: usize,
    input: &mut Reader<'a>,
    read: impl FnOnce(&mut Reader<'a>, Option<Planned<'a>>) -> Result<T>,
) -> Result<T> {
    let Some(plans) = plans else { return read(input, None) };
    let FieldRead { planned, resume } = plans.advance(index, input)?;
    let outcome = read(input, planned);
    if let Some(resume) = resume {
        input.jump(resume);
    }
    outcome
}
