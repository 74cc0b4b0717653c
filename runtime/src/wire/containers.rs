//! Codecs for arrays, maps, options and boxes.

use std::borrow::Borrow;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;

use super::source::InOrder;
use super::{Decode, Describe, Encode, Fault, Reader, Result, SchemaText, Source, Text, Writer};

/// An `array` of what `C` writes.
#[derive(Debug)]
pub struct Array<C>(PhantomData<C>);

impl<C: Describe> Describe for Array<C> {
    fn describe(schema: &mut SchemaText) {
        schema.fill(r#"{"type":"array","items":@}"#, &[C::describe]);
    }
}

impl<C: Encode<T>, T> Encode<Vec<T>> for Array<C> {
    // Every event with a list of this type can share one copy.
    #[inline(never)]
    fn write(value: &Vec<T>, out: &mut Writer) -> Result {
        out.items(value.iter(), C::write)
    }
}

/// Room for `count` items, but no more than can be trusted before they have been read.
#[cfg_attr(not(debug_assertions), inline(always))]
fn cautious<T>(count: usize) -> usize {
    count.min((64 << 10) / size_of::<T>().max(1))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn read_list<'a, T>(input: &mut Reader<'a>, mut item: impl FnMut(&mut Reader<'a>) -> Result<T>) -> Result<Vec<T>> {
    input.descend()?;
    let mut count = input.block()?;
    let mut list = Vec::with_capacity(cautious::<T>(count));
    while count > 0 {
        for _ in 0..count {
            list.push(item(input)?);
        }
        count = input.block()?;
    }
    input.ascend();
    Ok(list)
}

impl<'a, C: Decode<'a, T>, T> Decode<'a, Vec<T>> for Array<C> {
    #[inline(never)]
    fn read(input: &mut Reader<'a>, from: impl Source<'a>) -> Result<Vec<T>> {
        let from = from.items()?;
        // With one way to read each item, it can be built where it will lie.
        match from.planned().filter(|planned| C::IS_RECORD && planned.is_in_order()) {
            Some(planned) => read_list(input, |input| C::read(input, InOrder(planned))),
            None => read_list(input, |input| from.read::<C, T>(input)),
        }
    }

    #[inline]
    fn read_into(value: &mut Vec<T>, input: &mut Reader<'a>, from: impl Source<'a>) -> Result {
        let (from, mut length) = (from.items()?, 0);
        input.items(|input| {
            match value.get_mut(length) {
                Some(item) => from.read_into::<C, T>(item, input)?,
                None => value.push(from.read::<C, T>(input)?),
            }
            length += 1;
            Ok(())
        })?;
        value.truncate(length);
        Ok(())
    }
}

/// A `map` of what `C` writes. Keys are written in order, so that equal maps have equal bytes.
#[derive(Debug)]
pub struct Map<C>(PhantomData<C>);

impl<C: Describe> Describe for Map<C> {
    fn describe(schema: &mut SchemaText) {
        schema.fill(r#"{"type":"map","values":@}"#, &[C::describe]);
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn write_entries<'v, C: Encode<V>, K: Borrow<str> + 'v, V: 'v>(
    entries: impl ExactSizeIterator<Item = (&'v K, &'v V)>,
    out: &mut Writer,
) -> Result {
    out.items(entries, |(key, value), out| {
        out.bytes(key.borrow().as_bytes());
        C::write(value, out)
    })
}

impl<C: Encode<V>, K: Borrow<str>, V> Encode<BTreeMap<K, V>> for Map<C> {
    #[inline]
    fn write(value: &BTreeMap<K, V>, out: &mut Writer) -> Result {
        write_entries::<C, K, V>(value.iter(), out)
    }
}

impl<C: Encode<V>, K: Borrow<str>, V, S> Encode<HashMap<K, V, S>> for Map<C> {
    #[inline]
    fn write(value: &HashMap<K, V, S>, out: &mut Writer) -> Result {
        let mut entries: Vec<(&K, &V)> = value.iter().collect();
        entries.sort_unstable_by_key(|&(key, _)| -> &str { key.borrow() });
        write_entries::<C, K, V>(entries.into_iter(), out)
    }
}

impl<'a, C: Decode<'a, V>, K: Borrow<str> + Ord + From<&'a str>, V> Decode<'a, BTreeMap<K, V>> for Map<C> {
    #[inline]
    fn read(input: &mut Reader<'a>, from: impl Source<'a>) -> Result<BTreeMap<K, V>> {
        let (from, mut map) = (from.items()?, BTreeMap::new());
        input.items(|input| {
            map.insert(input.string()?.into(), from.read::<C, V>(input)?);
            Ok(())
        })?;
        Ok(map)
    }

    /// Events of one type mostly have the same keys, so values are overwritten in place for as long
    /// as the keys come as they were. From the first that differs, the map is built anew.
    #[inline]
    fn read_into(map: &mut BTreeMap<K, V>, input: &mut Reader<'a>, from: impl Source<'a>) -> Result {
        let (from, mut fresh, mut kept) = (from.items()?, BTreeMap::new(), 0);
        let mut old = map.iter_mut();
        input.items(|input| {
            let key = input.string()?;
            if let Some((_, value)) = old.next().filter(|(known, _)| fresh.is_empty() && (*known).borrow() == key) {
                kept += 1;
                return from.read_into::<C, V>(value, input);
            }
            fresh.insert(K::from(key), from.read::<C, V>(input)?);
            Ok(())
        })?;
        while map.len() > kept {
            map.pop_last();
        }
        if map.is_empty() {
            *map = fresh;
        } else if !fresh.is_empty() {
            map.extend(fresh);
        }
        Ok(())
    }
}

impl<'a, C: Decode<'a, V>, K: Eq + Hash + From<&'a str>, V, S: BuildHasher + Default> Decode<'a, HashMap<K, V, S>>
    for Map<C>
{
    #[inline]
    fn read(input: &mut Reader<'a>, from: impl Source<'a>) -> Result<HashMap<K, V, S>> {
        let mut map = HashMap::default();
        Self::read_into(&mut map, input, from)?;
        Ok(map)
    }

    #[inline]
    fn read_into(map: &mut HashMap<K, V, S>, input: &mut Reader<'a>, from: impl Source<'a>) -> Result {
        let from = from.items()?;
        map.clear();
        input.items(|input| {
            map.insert(input.string()?.into(), from.read::<C, V>(input)?);
            Ok(())
        })
    }
}

/// In a view, a map is its entries in the order written.
impl<'a, C: Decode<'a, V>, V> Decode<'a, Vec<(&'a str, V)>> for Map<C> {
    #[inline]
    fn read(input: &mut Reader<'a>, from: impl Source<'a>) -> Result<Vec<(&'a str, V)>> {
        let from = from.items()?;
        read_list(input, |input| Ok((Text::read(input, super::Exact)?, from.read::<C, V>(input)?)))
    }
}

/// A union of null and what `C` writes, which may itself be a union. Null is the branch `NULL`, or
/// the last if there are not that many.
#[derive(Debug)]
pub struct Nullable<C, const NULL: usize = 0>(PhantomData<C>);

impl<C: Describe, const NULL: usize> Nullable<C, NULL> {
    const POSITION: usize = {
        assert!(!C::HAS_NULL, "Avro cannot tell an absent value from one that is null: take away one `Option`");
        if NULL < C::BRANCHES { NULL } else { C::BRANCHES }
    };

    /// The branch's position when null is not counted, or `None` for null.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn without_null(index: usize) -> Option<usize> {
        (index != Self::POSITION).then(|| index - usize::from(index > Self::POSITION))
    }
}

impl<C: Describe, const NULL: usize> Describe for Nullable<C, NULL> {
    const BRANCHES: usize = C::BRANCHES + 1;
    const HAS_NULL: bool = true;

    fn describe(schema: &mut SchemaText) {
        schema.nullable(C::describe, Self::POSITION == 0);
    }
}

impl<C: Encode<T>, T, const NULL: usize> Encode<Option<T>> for Nullable<C, NULL> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn write(value: &Option<T>, out: &mut Writer) -> Result {
        match value {
            Some(value) => C::write_branch(value, out, Self::POSITION),
            None => {
                out.index(Self::POSITION);
                Ok(())
            }
        }
    }
}

impl<'a, C: Decode<'a, T>, T, const NULL: usize> Decode<'a, Option<T>> for Nullable<C, NULL> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(input: &mut Reader<'a>, from: impl Source<'a>) -> Result<Option<T>> {
        let (index, from) = from.branch(input)?;
        match Self::without_null(index) {
            Some(index) => Ok(Some(C::read_branch(index, input, from)?)),
            None => Ok(None),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read_into(value: &mut Option<T>, input: &mut Reader<'a>, from: impl Source<'a>) -> Result {
        let (index, from) = from.branch(input)?;
        match (Self::without_null(index), &mut *value) {
            (Some(index), Some(value)) => C::read_branch_into(value, index, input, from)?,
            (Some(index), None) => *value = Some(C::read_branch(index, input, from)?),
            (None, _) => *value = None,
        }
        Ok(())
    }
}

/// A union whose only branch is what `C` writes.
#[derive(Debug)]
pub struct Only<C>(PhantomData<C>);

impl<C: Describe> Describe for Only<C> {
    fn describe(schema: &mut SchemaText) {
        schema.fill("[@]", &[C::describe]);
    }
}

impl<C: Encode<T>, T> Encode<T> for Only<C> {
    #[inline]
    fn write(value: &T, out: &mut Writer) -> Result {
        C::write_branch(value, out, super::NO_NULL)
    }
}

impl<'a, C: Decode<'a, T>, T> Decode<'a, T> for Only<C> {
    #[inline]
    fn read(input: &mut Reader<'a>, from: impl Source<'a>) -> Result<T> {
        let (index, from) = from.branch(input)?;
        C::read_branch(index, input, from)
    }
}

/// What `C` writes, in a `Box`. Every recursion passes through a box or a collection, so these are
/// where depth is counted.
#[derive(Debug)]
pub struct Boxed<C>(PhantomData<C>);

impl<C: Describe> Describe for Boxed<C> {
    const BRANCHES: usize = C::BRANCHES;
    const HAS_NULL: bool = C::HAS_NULL;

    fn describe(schema: &mut SchemaText) {
        C::describe(schema);
    }
}

/// Runs `$inner` one level deeper in `$stream`.
macro_rules! deeper {
    ($stream:ident, $inner:expr) => {{
        $stream.descend()?;
        let value = $inner?;
        $stream.ascend();
        Ok::<_, Fault>(value)
    }};
}

impl<C: Encode<T>, T> Encode<Box<T>> for Boxed<C> {
    fn write(value: &Box<T>, out: &mut Writer) -> Result {
        deeper!(out, C::write(value, out))
    }

    fn write_branch(value: &Box<T>, out: &mut Writer, null: usize) -> Result {
        deeper!(out, C::write_branch(value, out, null))
    }
}

impl<'a, C: Decode<'a, T>, T> Decode<'a, Box<T>> for Boxed<C> {
    fn read(input: &mut Reader<'a>, from: impl Source<'a>) -> Result<Box<T>> {
        deeper!(input, C::read(input, from).map(Box::new))
    }

    fn read_into(value: &mut Box<T>, input: &mut Reader<'a>, from: impl Source<'a>) -> Result {
        deeper!(input, C::read_into(value, input, from))
    }

    fn read_branch(index: usize, input: &mut Reader<'a>, from: impl Source<'a>) -> Result<Box<T>> {
        deeper!(input, C::read_branch(index, input, from).map(Box::new))
    }

    fn read_branch_into(value: &mut Box<T>, index: usize, input: &mut Reader<'a>, from: impl Source<'a>) -> Result {
        deeper!(input, C::read_branch_into(value, index, input, from))
    }
}
