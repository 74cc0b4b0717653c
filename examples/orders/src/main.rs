//! Publishes some orders and handles them. Pass `kafka://host:9092` to run on Kafka.

use std::collections::HashSet;

use eventsmith::chrono::Utc;
use eventsmith::{BoxError, Bus, Context, Decimal, HandlerError, Uuid};
use tokio::sync::watch;

mod events {
    eventsmith::include_events!();
}

use events::shop::orders::{CancelReason, LineItem, OrderCancelled, OrderCreatedV2};
use events::{OrdersConsumer, OrdersHandler, OrdersProducer};

struct Billing {
    /// The ids of the events still to come, so that the example can end.
    unhandled: watch::Sender<HashSet<String>>,
}

impl OrdersHandler for Billing {
    async fn order_created(&self, order: &OrderCreatedV2, cx: &mut Context) -> Result<(), HandlerError> {
        let total: Decimal = order.items.iter().map(|item| item.unit_price * Decimal::from(item.quantity)).sum();
        println!("billed    {}: {total} {}", order.order_id, order.currency.as_deref().unwrap_or("EUR"));
        self.unhandled.send_modify(|ids| _ = ids.remove(&*cx.id()));
        Ok(())
    }

    async fn order_cancelled(&self, cancelled: &OrderCancelled, cx: &mut Context) -> Result<(), HandlerError> {
        println!("refunded  {}: {}", cancelled.order_id, cancelled.reason);
        self.unhandled.send_modify(|ids| _ = ids.remove(&*cx.id()));
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let url = std::env::args().nth(1).unwrap_or("memory://".to_owned());
    let bus = Bus::open(&url).await?;

    let orders = OrdersProducer::new(&bus).await?;
    let mut unhandled = HashSet::new();
    for number in 1..=3 {
        let order_id = format!("order-{number}");
        let items = vec![LineItem::new("kettle", Decimal::new(2450, 2)).with_quantity(number)];
        let order = OrderCreatedV2::new(&order_id, Uuid::now_v7().to_string(), items, Utc::now()).with_currency("CHF");
        unhandled.insert(orders.publish(&order).await?);
        println!("published {order_id}");
    }
    // It has the key of its order, so it is handled after it.
    unhandled.insert(orders.publish(&OrderCancelled::new("order-2", CancelReason::OutOfStock)).await?);

    // A service leaves out `until`, and runs until SIGTERM.
    let (unhandled, mut ids) = watch::channel(unhandled);
    let all_handled = async move { ids.wait_for(HashSet::is_empty).await.is_ok() };
    OrdersConsumer::new(&bus, "billing").until(all_handled).run(Billing { unhandled }).await?;
    Ok(())
}
