//! Events from Rust structs, with no schema files and no build script. The test at the end writes
//! their schemas to `schemas/`, and holds them to the lock there.

use eventsmith::chrono::{DateTime, Utc};
use eventsmith::{Avro, BoxError, Bus, Context, Decimal, Event, HandlerError, Topic};
use tokio::sync::watch;

/// A parcel has left the warehouse.
#[derive(Event, Debug)]
#[event(topic = "shipments", namespace = "shop.shipping")]
struct ParcelSent {
    #[event(key)]
    order_id: String,
    destination: Destination,
    #[event(precision = 8, scale = 2)]
    postage: Decimal,
    carrier: Option<String>,
}

/// Where a parcel goes.
#[derive(Avro, Debug)]
enum Destination {
    Door { street: String, city: String },
    Locker { number: u16 },
}

/// A parcel has arrived.
#[derive(Event, Debug)]
#[event(topic = "shipments", namespace = "shop.shipping")]
struct ParcelDelivered {
    #[event(key)]
    order_id: String,
    #[event(unit = "millis")]
    at: DateTime<Utc>,
}

#[derive(Topic)]
enum ShipmentsEvent {
    ParcelSent(ParcelSent),
    ParcelDelivered(ParcelDelivered),
}

struct Tracking {
    delivered: watch::Sender<bool>,
}

impl ShipmentsHandler for Tracking {
    async fn parcel_sent(&self, parcel: &ParcelSent, _: &mut Context) -> Result<(), HandlerError> {
        println!("{} is on its way to {:?}", parcel.order_id, parcel.destination);
        Ok(())
    }

    async fn parcel_delivered(&self, parcel: &ParcelDelivered, _: &mut Context) -> Result<(), HandlerError> {
        println!("{} was delivered", parcel.order_id);
        self.delivered.send_replace(true);
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let bus = Bus::open("memory://").await?;
    let shipments = ShipmentsProducer::new(&bus).await?;
    let destination = Destination::Locker { number: 17 };
    shipments
        .publish(&ParcelSent { order_id: "order-1".into(), destination, postage: Decimal::new(495, 2), carrier: None })
        .await?;
    shipments.publish(&ParcelDelivered { order_id: "order-1".into(), at: Utc::now() }).await?;

    let (delivered, mut watching) = watch::channel(false);
    ShipmentsConsumer::new(&bus, "tracking")
        .until(async move { watching.changed().await })
        .run(Tracking { delivered })
        .await?;
    Ok(())
}

#[test]
fn the_events_keep_to_the_lock() {
    eventsmith::testing::assert_exported::<ShipmentsEvent>("schemas");
}
