//! Bytes that ask for more than they hold, or are not Avro, are refused with little memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use eventsmith::wire::{Fault, Writer};
use eventsmith::{Avro, Resolver, Schema};
use eventsmith_schema::limits::{EMPTY_ITEMS, VALUE_DEPTH};
use eventsmith_schema::plain;

use crate::generated::types::all;

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call is passed on to the system's allocator as it came.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn longs(values: impl IntoIterator<Item = i64>) -> Vec<u8> {
    let mut out = Writer::default();
    values.into_iter().for_each(|value| out.long(value));
    out.into_bytes()
}

/// Why every way of reading refuses `bytes`: the generated decoder, a plan that only skips, and the command's.
fn refusal<T: Avro + std::fmt::Debug>(bytes: &[u8]) -> Fault {
    let name = &T::schema().named().unwrap().name;
    let skipping = eventsmith_schema::resolve::Plan::new(
        T::schema(),
        &Schema::parse(&format!(r#"{{"type":"record","name":"{name}","fields":[]}}"#)).unwrap(),
    );
    let before = ALLOCATED.get();
    let fault = T::decode(bytes).unwrap_err().fault();
    assert_eq!(plain::to_json(T::schema(), bytes), Err(fault));
    assert_eq!(skipping.transcode(&mut eventsmith::wire::Reader::new(bytes), &mut Writer::default()), Err(fault));
    assert!(ALLOCATED.get() - before < 8 << 20, "{} bytes were allocated", ALLOCATED.get() - before);
    fault
}

#[test]
fn a_few_bytes_cannot_declare_endless_nulls() {
    assert_eq!(refusal::<all::Nulls>(&longs([1_000_000_000, 0])), Fault::TooManyItems);
    assert_eq!(refusal::<all::Nulls>(&longs([9_000_000, 0])), Fault::TooManyItems);
    assert_eq!(refusal::<all::Nulls>(&longs([i64::MIN, 0, 0])), Fault::TooManyItems);
    let nested = longs([150].into_iter().chain([[90_000, 0]; 150].into_iter().flatten()).chain([0]));
    assert_eq!((nested.len(), refusal::<all::NestedNulls>(&nested)), (603, Fault::TooManyItems));
}

#[test]
fn what_can_be_written_can_be_read() {
    let nulls = |count| all::Nulls::new(vec![(); count]).to_bytes();
    assert_eq!(all::Nulls::decode(&nulls(EMPTY_ITEMS).unwrap()).unwrap().nulls.len(), EMPTY_ITEMS);
    assert_eq!(nulls(EMPTY_ITEMS + 10).unwrap_err().fault(), Fault::TooManyItems);

    let list = |length| (1..length).fold(all::Link::new(0), |next, value| all::Link::new(value as i32).with_next(next));
    for length in [100, VALUE_DEPTH + 1] {
        let bytes = list(length).to_bytes().unwrap();
        assert_eq!(all::Link::decode(&bytes).unwrap(), list(length));
        assert!(plain::to_json(all::Link::schema(), &bytes).is_ok());
    }
    assert_eq!(list(VALUE_DEPTH + 2).to_bytes().unwrap_err().fault(), Fault::TooDeep);
    assert_eq!(refusal::<all::Link>(&[0, 2].repeat(100_000)), Fault::TooDeep);
}

#[test]
fn lengths_and_integers_are_not_trusted() {
    assert_eq!(refusal::<all::Text>(&longs([500_000_000])), Fault::Truncated);
    assert_eq!(refusal::<all::Text>(&longs([-1])), Fault::NegativeLength);
    assert_eq!(refusal::<all::Text>(&[[0xff; 9].as_slice(), &[2]].concat()), Fault::Overflow);
    assert_eq!(refusal::<all::Text>(&[0x80; 11]), Fault::Overflow);
    assert_eq!(refusal::<all::Link>(&longs([1 << 31, 0])), Fault::Overflow);
    assert_eq!(refusal::<all::Link>(&longs([0, 2])), Fault::InvalidBranch);
    assert_eq!(refusal::<all::Link>(&longs([0, -1])), Fault::InvalidBranch);
    assert_eq!(refusal::<all::Prices>(&longs([90_000])), Fault::Truncated);
}

#[test]
fn a_writers_schema_cannot_demand_endless_work() {
    // Each record holds the one before twice: 2^60 empty records in no bytes at all.
    let doubling = (1..60).fold(r#"{"type":"record","name":"R0","fields":[]}"#.to_owned(), |inner, level| {
        format!(r#"{{"type":"record","name":"R{level}","fields":[{{"name":"a","type":{inner}}},{{"name":"b","type":"R{}"}}]}}"#, level - 1)
    });
    let writer =
        Schema::parse(&format!(r#"{{"type":"record","name":"Empty","fields":[{{"name":"all","type":{doubling}}}]}}"#))
            .unwrap();
    assert_eq!(Resolver::<all::Empty>::new(&writer).decode(&[]).unwrap_err().fault(), Fault::TooManyItems);
}

#[test]
fn an_error_names_the_field_and_the_byte() {
    let message = |bytes: &[u8]| all::Sum::decode(bytes).unwrap_err().to_string();
    assert_eq!(message(&[2, 0, 2, 2, 0xff, 0]), "cannot decode `left.name` of Sum at byte 3: a string is not UTF-8");
    assert_eq!(message(&[2, 0, 2, 0, 4, b'a']), "cannot decode `name` of Sum at byte 4: the data ends inside a value");
    assert_eq!(message(&[0, 2, 0, 9]), "cannot decode Sum at byte 3: bytes are left after the value");
}

#[test]
fn damaged_bytes_never_panic_and_a_cut_is_always_noticed() {
    let mut random = fastrand::Rng::with_seed(7);
    fn damage<T: Avro + std::fmt::Debug>(random: &mut fastrand::Rng) {
        let sound = eventsmith_schema::gate::sample(T::schema()).unwrap().datum;
        (0..sound.len())
            .for_each(|length| assert_eq!(T::decode(&sound[..length]).unwrap_err().fault(), Fault::Truncated));
        for _ in 0..3000 {
            let mut bytes = sound.clone();
            (0..random.usize(1..4)).for_each(|_| bytes[random.usize(..sound.len())] = random.u8(..));
            // Whatever the generated decoder accepts, the walk by schema does too.
            let walked = plain::to_json(T::schema(), &bytes);
            assert!(T::decode(&bytes).is_err() || walked.is_ok(), "{}", hex::encode(&bytes));
        }
    }
    damage::<all::Everything>(&mut random);
    damage::<all::Logical>(&mut random);
}

#[test]
fn the_deepest_value_allowed_fits_a_threads_stack_under_a_plan() {
    let leaf = all::Evolving::new("", 0.0, all::Suit::Clubs);
    let deepest = (1..VALUE_DEPTH).fold(leaf.clone(), |parent, _| leaf.clone().with_parent(parent));
    let (bytes, resolver) = (deepest.to_bytes().unwrap(), Resolver::<all::Evolving>::new(all::Evolving::schema()));
    assert!(resolver.decode(&bytes).unwrap() == deepest && all::Evolving::decode(&bytes).unwrap() == deepest);
}
