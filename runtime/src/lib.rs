//! Typed, versioned events for Kafka. This is the runtime that generated and derived code links to.
//!
//! Types come from schema files, through `eventsmith-codegen` in `build.rs`, or from a derive:
//!
//! ```
//! use eventsmith::{Avro, Bus, Event, Topic};
//!
//! #[derive(Event, Debug, PartialEq)]
//! #[event(topic = "orders", namespace = "shop.orders")]
//! struct OrderShipped {
//!     #[event(key)]
//!     order_id: String,
//!     carrier: Option<String>,
//! }
//!
//! // Gives `OrdersProducer`, `OrdersHandler` and `OrdersConsumer`.
//! #[derive(Topic)]
//! enum OrdersEvent {
//!     OrderShipped(OrderShipped),
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let shipped = OrderShipped { order_id: "o-1".into(), carrier: None };
//! assert_eq!(OrderShipped::decode(&shipped.to_bytes()?)?, shipped);
//!
//! let bus = Bus::open("memory://").await?;
//! OrdersProducer::new(&bus).await?.publish(&shipped).await?;
//! # Ok(())
//! # }
//! ```
//!
//! # Features
//!
//! | Feature | Gives |
//! |---|---|
//! | `tokio` (default) | Running consumers, and the in-memory bus |
//! | `derive` (default) | `#[derive(Event)]`, `#[derive(Avro)]`, `#[derive(Json)]` and `#[derive(Topic)]` |
//! | `kafka` | `kafka://` URLs, through librdkafka |
//! | `kafka-oidc` | Signing in to Kafka with tokens from an OIDC issuer, through libcurl |
//! | `nats` | `nats://` URLs: NATS JetStream |
//! | `aws` | `aws://` URLs: SNS, SQS and EventBridge |
//! | `opentelemetry` | Traces that continue across the bus |
//! | `confluent`, `glue` | Confluent's Schema Registry, and AWS Glue's |
//! | `postgres`, `sqlite` | The inbox and the outbox, through sqlx |
//! | `encryption`, `kms` | Sealing personal data, under a local master key or AWS KMS |
//! | `jsonschema` (default) | Patterns, and the JSON Schema keywords that have no generated check |
//! | `apache-avro` | `apache_avro::Schema`, its `Value`, and container files |
//! | `bigdecimal` (default) | Decimals above 28 digits, and `big-decimal` |
//! | `compact-str` | `CompactString` fields |
//! | `testing` | Checks of the lock and of contracts, and a bus with faults, for `cargo test` |
//!
//! With none of them the crate is traits and codecs, with no tokio and no C.
//!
//! What is public and not in these pages serves generated code and the `eventsmith` command, which are
//! released with this crate. It may change in any release.

#[cfg(feature = "aws-config")]
pub mod aws;
mod bus;
pub mod consume;
mod event;
#[cfg(feature = "apache-avro")]
pub mod interop;
pub mod json;
mod message;
pub mod privacy;
pub mod produce;
pub mod registries;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub mod stores;
#[cfg(feature = "tokio")]
pub mod telemetry;
#[cfg(feature = "testing")]
pub mod testing;
pub mod transports;
#[doc(hidden)]
pub mod wire;

#[cfg(feature = "bigdecimal")]
pub use bigdecimal::{self, BigDecimal};
pub use bus::{Bus, Error};
pub use chrono;
#[cfg(feature = "compact-str")]
pub use compact_str::{self, CompactString};
#[cfg(feature = "tokio")]
pub use consume::dlq;
pub use consume::{Consumer, Context, HandlerError, NoStore, Store};
#[doc(hidden)]
pub use event::{AvroFormat, EventCodec};
pub use event::{Carries, Event, EventInfo, Format, Incoming, Receive, ReceiveError, ReceiveTopic, Topic, Upcast};
#[cfg(feature = "derive")]
pub use eventsmith_macros::{Avro, Event, Topic};
pub use eventsmith_schema::avro::Schema;
pub use json::Json;
pub use message::{Headers, Message};
pub use privacy::Pii;
pub use produce::{Producer, PublishError};
pub use rust_decimal::{self, Decimal};
pub use serde;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub use sqlx;
pub use uuid::{self, Uuid};
#[doc(inline)]
pub use wire::{Avro, DecodeError, Duration, EncodeError, Fault, Resolver, UnknownSymbol, View};

/// Any error, as a cause.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Includes the code that `eventsmith_codegen::compile` wrote in `build.rs`. If that was given an
/// `out_file`, pass the same name.
#[macro_export]
macro_rules! include_events {
    () => {
        $crate::include_events!("eventsmith.rs");
    };
    ($file:literal) => {
        ::core::include!(::core::concat!(::core::env!("OUT_DIR"), "/", $file, ".parts/index.rs"));
    };
}

/// Stops the build with the name of a feature that generated code needs, if it is off.
#[doc(hidden)]
#[macro_export]
macro_rules! require_feature {
    ("bigdecimal") => {
        const _: () = ::core::assert!(
            $crate::HAS_BIGDECIMAL,
            "a schema has a decimal above 28 digits: turn on the `bigdecimal` feature of eventsmith"
        );
    };
    ("compact-str") => {
        const _: () = ::core::assert!(
            $crate::HAS_COMPACT_STR,
            "eventsmith.toml asks for compact strings: turn on the `compact-str` feature of eventsmith"
        );
    };
}

#[doc(hidden)]
pub const HAS_BIGDECIMAL: bool = cfg!(feature = "bigdecimal");
#[doc(hidden)]
pub const HAS_COMPACT_STR: bool = cfg!(feature = "compact-str");
