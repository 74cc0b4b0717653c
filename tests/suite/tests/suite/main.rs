#![allow(unused)]
//! Derived types, and that they are the equals of generated ones.

use std::collections::{BTreeMap, HashMap};

use eventsmith::chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use eventsmith::wire::Fault;
use eventsmith::{Avro, BigDecimal, Bus, Decimal, Event, Incoming, Pii, Resolver, Schema, Topic, Uuid};
use eventsmith_suite::{Fastavro, assert_agrees_with_apache_avro, assert_agrees_with_fastavro};
use serde_json::{Value, json};

mod renamed {
    pub use eventsmith as runtime;
}

#[derive(Avro, Clone, Debug, PartialEq)]
#[event(crate = renamed::runtime)]
struct ParcelId(String);

/// How fast.
#[derive(Avro, Clone, Copy, Debug, PartialEq)]
#[event(rename_all = "SCREAMING_SNAKE_CASE", alias = "Pace")]
enum Speed {
    #[event(default)]
    Economy,
    NextDay,
    #[event(rename = "SAME")]
    SameDay,
}

#[derive(Avro, Clone, Debug, PartialEq)]
enum Payment {
    Reference(String),
    Points(i64),
    Card { last_four: String, out: Option<u16> },
    Cash,
    Split(Vec<Portion>),
}

#[derive(Avro, Clone, Debug, PartialEq)]
#[event(name = "Share")]
struct Portion {
    payment: Payment,
}

#[derive(Avro, Clone, Debug, Default, PartialEq)]
#[event(namespace = "ship.routes", rename_all = "camelCase")]
struct Leg {
    hub_code: String,
    next: Option<Box<Self>>,
    #[event(default)]
    detours: Vec<Leg>,
}

/// A parcel has left, to someone @ "home".
#[derive(Event, Clone, Debug, PartialEq)]
#[event(topic = "parcels", namespace = "ship", alias = "ParcelLeft")]
struct Shipped {
    /// Which parcel.
    #[event(key, subject)]
    id: ParcelId,
    flag: bool,
    tiny: u8,
    short: i16,
    wide: u32,
    single: f32,
    #[event(default = -1.5)]
    precise: f64,
    #[event(rename = "type", alias = "kind", default = "parcel")]
    sort: String,
    blob: Vec<u8>,
    digest: [u8; 4],
    #[event(default = Speed::NextDay)]
    speed: Speed,
    note: Option<String>,
    #[event(default = 3)]
    tries: Option<i32>,
    payment: Option<Payment>,
    labels: BTreeMap<String, Vec<String>>,
    counts: HashMap<String, i64>,
    #[event(default)]
    route: Leg,
    uuid: Uuid,
    day: NaiveDate,
    time: NaiveTime,
    at: DateTime<Utc>,
    #[event(unit = "millis")]
    seen: Vec<NaiveDateTime>,
    #[event(precision = 9, scale = 2)]
    price: Option<Decimal>,
    #[event(precision = 40, scale = 4)]
    insured: BigDecimal,
    #[event(pii)]
    email: Option<Pii<String>>,
    #[event(skip)]
    cached: u64,
}

#[derive(Event, Clone, Debug, PartialEq)]
#[event(topic = "parcels", namespace = "ship", key = "route.hubCode")]
struct Lost {
    route: Leg,
}

#[derive(Event, Clone, Debug, PartialEq)]
#[event(topic = "parcels", namespace = "ship", previous = Lost)]
struct LostV2 {
    #[event(key = "hubCode")]
    route: Leg,
    #[event(since = 2, default = "unknown")]
    cause: String,
}

#[derive(Topic, Debug, PartialEq)]
#[allow(clippy::large_enum_variant)]
enum ParcelsEvent {
    Shipped(Shipped),
    Lost(LostV2),
}

#[test]
fn x() {
    std::fs::remove_file("schemas/derived/z.avsc");
    eventsmith::testing::assert_exported::<ParcelsEvent>("schemas/derived");
}
mod g {
    pub mod a {
        eventsmith::include_events!("awkward.rs");
    }
    pub mod b {
        eventsmith::include_events!("types.rs");
    }
    pub mod c {
        eventsmith::include_events!("compact.rs");
    }
    pub mod d {
        eventsmith::include_events!("events.rs");
    }
    pub mod e {
        eventsmith::include_events!("cases.rs");
    }
}
