//! How the data was written: with the reader's own schema, or with another, under a plan.
//!
//! A generated decoder is written once, over [`Source`]. For [`Exact`] all of this compiles away.

use eventsmith_schema::resolve::{self, FieldRead, Planned};

use super::{Decode, Reader, Result};

/// Answers a decoder's questions about how one value was written.
pub trait Source<'a>: Copy {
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
    #[inline(always)]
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
    #[inline(always)]
    fn read<C: Decode<'a, T> + ?Sized, T>(self, input: &mut Reader<'a>) -> Result<T> {
        C::read(input, self)
    }

    #[inline(always)]
    fn read_into<C: Decode<'a, T> + ?Sized, T>(self, value: &mut T, input: &mut Reader<'a>) -> Result {
        C::read_into(value, input, self)
    }

    #[inline(always)]
    fn planned(self) -> Option<Planned<'a>> {
        None
    }

    #[inline(always)]
    fn items(self) -> Result<Self> {
        Ok(self)
    }

    #[inline(always)]
    fn branch(self, input: &mut Reader<'a>) -> Result<(usize, Self)> {
        Ok((input.index()?, self))
    }
}

impl<'a> Source<'a> for Planned<'a> {
    #[inline(always)]
    fn read<C: Decode<'a, T> + ?Sized, T>(self, input: &mut Reader<'a>) -> Result<T> {
        match self.enter(input)? {
            Some(planned) => C::read(input, planned),
            None => C::read(input, Exact),
        }
    }

    #[inline(always)]
    fn read_into<C: Decode<'a, T> + ?Sized, T>(self, value: &mut T, input: &mut Reader<'a>) -> Result {
        match self.enter(input)? {
            Some(planned) => C::read_into(value, input, planned),
            None => C::read_into(value, input, Exact),
        }
    }

    #[inline(always)]
    fn planned(self) -> Option<Planned<'a>> {
        Some(self)
    }

    #[inline(always)]
    fn items(self) -> Result<Self> {
        Planned::items(self)
    }

    #[inline(always)]
    fn branch(self, _: &mut Reader<'a>) -> Result<(usize, Self)> {
        Planned::branch(self)
    }
}

/// A record being read, field by field in the reader's order.
#[derive(Debug)]
pub struct Fields<'r, 'a, S> {
    input: &'r mut Reader<'a>,
    from: S,
    plans: Option<resolve::Fields<'a>>,
}

impl<'r, 'a, S: Source<'a>> Fields<'r, 'a, S> {
    /// Starts a record.
    #[inline(always)]
    pub fn begin(input: &'r mut Reader<'a>, from: S) -> Result<Self> {
        let plans = match from.planned() {
            Some(planned) => Some(planned.fields()?),
            None => None,
        };
        Ok(Self { input, from, plans })
    }

    /// Starts a record that is a union's branch and has no codec of its own.
    #[inline(always)]
    pub fn begin_branch(input: &'r mut Reader<'a>, from: S) -> Result<Self> {
        let planned = from.planned().map_or(Ok(None), |planned| planned.enter(input))?;
        Ok(Self { plans: planned.map(Planned::fields).transpose()?, input, from })
    }

    #[inline(always)]
    fn advance(&mut self) -> Result<FieldRead<'a>> {
        match (self.from.planned(), &mut self.plans) {
            (Some(_), Some(plans)) => plans.advance(self.input),
            _ => Ok(FieldRead { planned: None, resume: None }),
        }
    }

    /// Reads the next field.
    #[inline(always)]
    pub fn read<C: Decode<'a, T>, T>(&mut self) -> Result<T> {
        let FieldRead { planned, resume } = self.advance()?;
        let value = match planned {
            Some(planned) => C::read(self.input, planned),
            None => C::read(self.input, Exact),
        };
        self.resume(resume, value)
    }

    /// Reads the next field into `value`.
    #[inline(always)]
    pub fn read_into<C: Decode<'a, T>, T>(&mut self, value: &mut T) -> Result {
        let FieldRead { planned, resume } = self.advance()?;
        let outcome = match planned {
            Some(planned) => C::read_into(value, self.input, planned),
            None => C::read_into(value, self.input, Exact),
        };
        self.resume(resume, outcome)
    }

    #[inline(always)]
    fn resume<T>(&mut self, at: Option<&'a [u8]>, outcome: T) -> T {
        if let Some(at) = at {
            self.input.jump(at);
        }
        outcome
    }

    /// Passes over the fields that the reader does not want.
    #[inline(always)]
    pub fn end(&mut self) -> Result {
        match (self.from.planned(), &self.plans) {
            (Some(_), Some(plans)) => plans.finish(self.input),
            _ => Ok(()),
        }
    }
}
