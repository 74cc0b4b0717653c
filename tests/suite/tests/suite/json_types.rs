//! Types generated from JSON Schema: what they are, what they keep, and what they refuse.

use eventsmith::Uuid;
use eventsmith::chrono::{DateTime, NaiveDate, Utc};
use eventsmith::json::{Json, Number, Timestamp, Value};

use crate::generated::cases::{ServiceChosen, ServiceChosenSpeed, TagsEdited};
use crate::generated::json::common::PostalAddress;
use crate::generated::json::*;

const ID: &str = r#""id":"0190a6f3-7c1e-7d2a-9b4f-3e5d6c7b8a90""#;

fn order(members: &str) -> String {
    format!("{{{ID},{members}}}")
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(outcome: eventsmith::json::Result<T>) -> String {
    let error = outcome.unwrap_err();
    format!("{} {}", error.pointer(), error.rule())
}

#[test]
fn each_construct_has_its_rust_type() {
    let built = Order::new(Uuid::nil())
        .with_placed_at(DateTime::<Utc>::UNIX_EPOCH)
        .with_due(NaiveDate::from_ymd_opt(2024, 2, 29).unwrap())
        .with_ship_to(PostalAddress::new("Oslo").with_floor(3i64))
        .with_bill_to(PostalAddress::new("Rome"))
        .with_count(1i128 << 100)
        .with_small(7i32)
        .with_price(19.99)
        .with_weight(0.5f64)
        .with_speed(OrderSpeed::V2_0)
        .with_point(OrderPoint(1.into(), Some("x".into()), None))
        .with_payment(OrderPayment::Invoice(Invoice::new()))
        .with_reference(OrderReference::Integer(4))
        .with_parent(Order::new(Uuid::max()))
        .with_odd(true);
    let json = built.to_json().unwrap();
    assert_eq!(
        json,
        concat!(
            r#"{"id":"00000000-0000-0000-0000-000000000000","placedAt":"1970-01-01T00:00:00Z","due":"2024-02-29","#,
            r#""shipTo":{"city":"Oslo","floor":3},"billTo":{"city":"Rome"},"count":1267650600228229401496703205376,"small":7,"#,
            r#""price":19.99,"weight":0.5,"speed":"2.0","point":[1,"x"],"payment":{"kind":"invoice","days":30},"reference":4,"#,
            r#""parent":{"id":"ffffffff-ffff-ffff-ffff-ffffffffffff"},"odd":true}"#
        )
    );
    assert_eq!(Order::from_json(&json).unwrap(), built);
    assert_eq!(OrderSpeed::ALL, [OrderSpeed::NextDay, OrderSpeed::Standard, OrderSpeed::V2_0, OrderSpeed::LessEqual]);
}

#[test]
fn what_is_read_is_written_again_as_it_was() {
    for members in [
        r#""note":null"#,
        r#""note":"""#,
        r#""billTo":null"#,
        r#""tags":[]"#,
        r#""stock":{}"#,
        r#""count":-170141183460469231731687303715884105728"#,
        r#""price":123456789012345678901234567890.10"#,
        r#""odd":[9007199254740993,1e300,0.1000000000000000000001,{"":null}]"#,
        r#""payment":{"kind":"card","last4":"4242","undeclared":18446744073709551617}"#,
        r#""outline":[[],[[]]]"#,
        r#""note":"\"\\\n\u0001é😀""#,
    ] {
        assert_eq!(Order::from_json(order(members)).unwrap().to_json().unwrap(), order(members));
    }
    for time in [
        "2024-01-15T09:30:00.50+05:30",
        "1998-12-31T15:59:60.123-08:00",
        "0001-01-01t00:00:00.1234567891234z",
        "2024-01-15T09:30:00-00:00",
    ] {
        let document = order(&format!(r#""placedAt":"{time}""#));
        assert_eq!(Order::from_json(&document).unwrap().to_json().unwrap(), document);
        assert_eq!(*time.parse::<Timestamp>().unwrap(), DateTime::parse_from_rfc3339(time).unwrap());
    }
    for (name, document) in [("absent", "{}"), ("empty", r#"{"tags":[]}"#)] {
        let case = std::fs::read(format!("../cases/json-optional-array/{name}.json")).unwrap();
        assert_eq!(TagsEdited::from_json(case).unwrap().to_json().unwrap(), document);
    }
}

#[test]
fn other_spellings_give_the_same_value() {
    let plain = Order::from_json(order(r#""count":100,"note":"a/""#)).unwrap();
    assert_eq!(
        Order::from_json(format!("\u{feff} {{\r\n\t{ID} , \"\\u0063ount\" : 1.0e2 , \"note\":\"\\u0061\\/\" }}\n"))
            .unwrap(),
        plain
    );
    assert_eq!([Number::from(1.0), "1e0".parse().unwrap()], [Number::from(1), Number::from(1)]);
    assert_eq!(Number::from(19.99).to_decimal().unwrap().to_string(), "19.99");
    let [whole, fraction]: [Number; 2] = ["2.5e2", "2.5"].map(|text| text.parse().unwrap());
    assert_eq!(
        (whole.to_integer::<u8>(), whole.to_integer::<i8>(), fraction.to_integer::<u8>()),
        (Some(250), None, None)
    );
}

#[test]
fn a_default_is_had_by_asking_and_is_not_written() {
    let order = Order::new(Uuid::nil());
    assert_eq!(
        (order.speed, order.speed_or_default(), order.tags_or_default()),
        (None, OrderSpeed::Standard, vec!["new".to_owned()])
    );
    assert_eq!(Self_::new().type_or_default(), "\"#\\ \u{202e}");
}

#[test]
fn a_choice_of_single_values_is_one_flat_enum() {
    assert_eq!(ServiceChosenSpeed::ALL, [ServiceChosenSpeed::Overnight, ServiceChosenSpeed::Economy]);
    assert_eq!(ServiceChosen::from_json(r#"{"speed":"economy"}"#).unwrap().speed, ServiceChosenSpeed::Economy);
    let code: String = include_str!(concat!(env!("OUT_DIR"), "/cases.rs")).split_whitespace().collect();
    assert!(code.contains("///Arrivesnextmorning.Overnight,///Arriveswithinaweek.Economy,"));
}

#[test]
fn an_error_gives_the_pointer_and_the_rule_and_no_value() {
    for (members, expected) in [
        (r#""shipTo":{"city":"SECRET"}"#, "/shipTo/city maxLength"),
        (r#""shipTo":{"city":""}"#, "/shipTo/city minLength"),
        (r#""shipTo":{"city":"Oslo","country":"SECRET"}"#, "/shipTo/country pattern"),
        (r#""shipTo":{"city":"Oslo","floor":0}"#, "/shipTo/floor minimum"),
        (r#""shipTo":{}"#, "/shipTo required"),
        (r#""shipTo":null"#, "/shipTo type"),
        (r#""contact":"SECRET""#, "/contact format"),
        (r#""placedAt":"2024-01-15 09:30:00Z""#, "/placedAt format"),
        (r#""due":"2023-02-29","price":1"#, "/due format"),
        (r#""due":"2024-02-29""#, " required"),
        (r#""count":1.5"#, "/count type"),
        (r#""count":1e39"#, "/count maximum"),
        (r#""small":2147483648"#, "/small maximum"),
        (r#""price":19.999"#, "/price multipleOf"),
        (r#""price":-1e-400"#, "/price minimum"),
        (r#""speed":"SECRET""#, "/speed enum"),
        (r#""tags":["SECRET","SECRET"]"#, "/tags uniqueItems"),
        (r#""stock":{"a/b":100}"#, "/stock/a~1b maximum"),
        (r#""point":[]"#, "/point minItems"),
        (r#""point":[1,"x",true,"SECRET"]"#, "/point/3 items"),
        (r#""payment":{"kind":"SECRET"}"#, "/payment/kind oneOf"),
        (r#""payment":{"days":15,"kind":"invoice"}"#, "/payment/days enum"),
        (r#""gift":{"code":1,"to":2}"#, "/gift oneOf"),
        (r#""reference":true"#, "/reference type"),
        (r#""odd":"SECRET""#, "/odd not"),
        (r#""note":"a","note":"SECRET""#, "/note syntax"),
        (r#""note":"\ud800""#, "/note syntax"),
        (r#""count":01"#, " syntax"),
        (r#""note":nul"#, "/note syntax"),
    ] {
        assert_eq!(refusal(Order::from_json(order(members))), expected, "{members}");
        assert!(!Order::from_json(order(members)).unwrap_err().to_string().contains("SECRET"));
    }
    assert_eq!(
        Order::from_json(order(r#""small":"7""#)).unwrap_err().to_string(),
        "`/small` breaks `type`: it is a string, and must be an integer"
    );
}

#[test]
fn an_invalid_value_is_not_written() {
    let base = || Order::new(Uuid::nil());
    let mut card = Card::new("4242");
    card.additional_properties.insert("kind".into(), "invoice".into());
    for (value, expected) in [
        (base().with_ship_to(PostalAddress::new("Trondheim")), "/shipTo/city maxLength"),
        (base().with_price(f64::NAN), "/price type"),
        (base().with_weight(f64::INFINITY), "/weight type"),
        (base().with_price(1).with_due(NaiveDate::MAX), "/due format"),
        (base().with_due(NaiveDate::default()), " required"),
        (base().with_point(OrderPoint(1.into(), None, Some(true))), "/point prefixItems"),
        (base().with_payment(card.into()), "/payment/kind properties"),
        (base().with_odd("text"), "/odd not"),
    ] {
        let mut buffer = b"kept".to_vec();
        assert_eq!((refusal(value.write_json(&mut buffer)).as_str(), &buffer[..]), (expected, &b"kept"[..]));
    }
}

#[test]
fn a_consumer_passes_over_what_a_closed_object_does_not_know() {
    for (members, kept, strictly) in [
        (r#""note":"a","later":{"deep":[1]}"#, r#""note":"a""#, "/later additionalProperties"),
        (r#""shipTo":{"city":"Oslo","later":1}"#, r#""shipTo":{"city":"Oslo"}"#, "/shipTo/later additionalProperties"),
        // The first branch would take this too, and lose more.
        (r#""gift":{"to":"Kari","later":1}"#, r#""gift":{"to":"Kari"}"#, "/gift oneOf"),
    ] {
        assert_eq!(Order::from_json(order(members)).unwrap().to_json().unwrap(), order(kept));
        assert_eq!(refusal(Order::from_json_strict(order(members))), strictly);
    }
    let card = Card::from_json(r#"{"kind":"card","last4":"4242","holder":"SECRET"}"#).unwrap();
    assert!(format!("{card:?}").contains("holder") && !format!("{card:?}").contains("SECRET"));
}

#[test]
fn input_past_a_limit_is_refused_and_every_cut_is_an_error() {
    let nested = |depth: usize| order(&format!(r#""odd":{}{}"#, "[".repeat(depth), "]".repeat(depth)));
    assert!(Order::from_json(nested(126)).is_ok());
    assert_eq!(Order::from_json(nested(1_000_000)).unwrap_err().rule(), "limit");
    assert_eq!((0..200).fold(Value::Null, |inner, _| Value::Array(vec![inner])).to_json().unwrap_err().rule(), "limit");

    // Each level is read once for each branch, and so the innermost 2^100 times.
    let maze = |depth: usize| r#"{"next":"#.repeat(depth) + r#"{"right":null}"# + &r#","right":null}"#.repeat(depth);
    assert!(Maze::from_json(maze(8)).is_ok());
    assert_eq!(Maze::from_json(maze(100)).unwrap_err().rule(), "limit");

    let whole = order(r#""note":"é\n\u00e9","price":1.5e1,"payment":{"last4":"4242","kind":"card"},"odd":[true,null]"#);
    assert!(Order::from_json(&whole).is_ok());
    assert!((0..whole.len()).all(|cut| Order::from_json(&whole.as_bytes()[..cut]).is_err()));
}

#[test]
fn serde_goes_through_the_same_checks() {
    let value: Order = serde_json::from_str(&order(r#""count":18446744073709551615,"note":null"#)).unwrap();
    assert_eq!(serde_json::to_value(&value).unwrap()["count"], u64::MAX);
    assert!(serde_json::from_str::<Order>(&order(r#""price":-1"#)).unwrap_err().to_string().contains("/price"));
    assert!(serde_json::to_string(&value.with_price(-1)).is_err());
}
