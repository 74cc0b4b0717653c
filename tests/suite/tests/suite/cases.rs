//! The schemas in `tests/cases`, through generated code. The command's tests take them to the gate.

use eventsmith::chrono::NaiveDate;
use eventsmith::{Avro, Resolver, Schema};

use crate::generated::cases::depot::*;

fn written_with<T: Avro>(file: &str) -> Resolver<T> {
    Resolver::new(&Schema::parse(&std::fs::read_to_string(format!("../cases/{file}")).unwrap()).unwrap())
}

#[test]
fn null_last_union() {
    assert_eq!(CrateWeighed { grams: Some(5) }.to_bytes().unwrap(), [0x00, 0x0a]);
    assert_eq!(CrateWeighed { grams: None }.to_bytes().unwrap(), [0x02]);
}

#[test]
fn union_string_or_bytes() {
    for (content, bytes) in [
        (LabelPrintedContent::String("ok".into()), *b"\x02\x04ok"),
        (LabelPrintedContent::Bytes(b"ok".into()), *b"\x00\x04ok"),
    ] {
        assert_eq!(LabelPrinted::new(content.clone()).to_bytes().unwrap(), bytes);
        assert_eq!(LabelPrinted::decode(&bytes).unwrap().content, content);
    }
}

#[test]
fn named_enum_reused() {
    assert_eq!(StockShifted { was: Zone::Cold, now: Zone::Dry }.to_bytes().unwrap(), [0, 2]);
}

#[test]
fn same_name_two_namespaces() {
    assert_eq!(
        CrateMoved { source: inbound::Dock { gate: 1 }, target: outbound::Dock { lane: "a".into() } }
            .to_bytes()
            .unwrap(),
        [2, 2, b'a']
    );
}

#[test]
fn union_cross_file_reference() {
    let subjects = [None, Some(ScanLoggedSubject::String(String::new())), Some(Pallet { wood: Timber::Oak }.into())];
    assert_eq!(subjects.map(|subject| ScanLogged { subject }.to_bytes().unwrap()), [vec![0], vec![2, 0], vec![4, 2]]);
}

#[test]
fn recursive_record() {
    // The literal shows where the one box is.
    let leg = |hub: &str, onward: Option<RouteLeg>| RouteLeg {
        hub: hub.into(),
        detours: vec![RouteLeg::new("detour", vec![])],
        handover: onward.map(|onward| Box::new(Handover { onward })),
    };
    let chain = leg("a", Some(leg("b", Some(leg("c", None)))));
    assert_eq!(RouteLeg::decode(&chain.to_bytes().unwrap()).unwrap(), chain);
}

#[test]
fn date_with_default() {
    assert_eq!(
        written_with::<AuditBooked>("date-with-default/v1.avsc").decode(&[0]).unwrap().due,
        NaiveDate::from_ymd_opt(1971, 1, 1).unwrap()
    );
}

#[test]
fn field_order_differs() {
    let trip = written_with("field-order-differs/v1.avsc").decode(b"\x02A\x02B").unwrap();
    assert_eq!(TripPlanned { origin: "A".into(), destination: "B".into() }, trip);
}

#[test]
fn record_renamed_with_alias() {
    assert_eq!(written_with::<ParcelLost>("record-renamed-with-alias/v1.avsc").decode(b"\x02x").unwrap().code, "x");
}

#[test]
fn a_change_of_meaning_is_an_error_and_never_a_wrong_value() {
    let cost = written_with::<FuelBought>("decimal-scale-change/v1.avsc").decode(&[4, 0x04, 0xe2]).unwrap_err();
    assert_eq!(
        cost.to_string(),
        "cannot decode FuelBought at byte 0: `cost` was written as decimal(10,2), and the reader expects decimal(10,4)"
    );
    assert_eq!(written_with::<VanLeft>("timestamp-unit-change/v1.avsc").gaps().len(), 1);
}

#[test]
fn enum_symbol_added() {
    let resolver = written_with::<DoorChanged>("enum-symbol-added/v2.avsc");
    assert_eq!(resolver.decode(&[2]).unwrap().state, DoorState::Shut);
    assert!(resolver.decode(&[4]).unwrap_err().to_string().ends_with("has no symbol `JAMMED`"));
}
