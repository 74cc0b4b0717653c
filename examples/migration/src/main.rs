//! Walks two events to their second versions while an old and a new consumer both run, and shows
//! that each consumer handles each event once. Pass `kafka://host:9092` to run on Kafka.

use std::collections::BTreeMap;

use eventsmith::chrono::Utc;
use eventsmith::{BoxError, Bus, Context, Decimal, HandlerError, Upcast};
use tokio::sync::{mpsc, watch};

mod events {
    eventsmith::include_events!();
}

use events::shop::orders::{OrderCreated, OrderCreatedV2};
use events::shop::payments::{PaymentCaptured, PaymentCapturedV2};
use events::{OrdersConsumer, OrdersProducer, PaymentsConsumer, PaymentsProducer};

/// `OrderCreatedV2` only adds a field, so its upcast is generated. This one replaces a field:
/// without these lines, no consumer of `PaymentCapturedV2` compiles.
impl Upcast<PaymentCaptured> for PaymentCapturedV2 {
    fn upcast(old: PaymentCaptured) -> Result<Self, BoxError> {
        Ok(Self::new(old.order_id, Decimal::new(old.amount_cents, 2), "EUR"))
    }
}

/// What the consumers have handled: for each event's id, a line from each.
#[derive(Clone)]
struct Journal(mpsc::UnboundedSender<(String, String)>);

impl Journal {
    fn note(&self, cx: &Context, line: String) -> std::future::Ready<Result<(), HandlerError>> {
        std::future::ready(self.0.send((cx.id().into_owned(), line)).map_err(HandlerError::from))
    }
}

/// Runs a service built before the second versions, and one built after, until `stop` is dropped.
async fn consumers(bus: Bus, journal: Journal, stop: watch::Receiver<()>) -> Result<(), BoxError> {
    let stopped = || {
        let mut stop = stop.clone();
        async move { stop.changed().await }
    };
    let [a, b, c, d] = [(); 4].map(|()| journal.clone());
    let old_orders = OrdersConsumer::new(&bus, "old-orders")
        .until(stopped())
        .on(move |order: OrderCreated, cx| a.note(&cx, format!("old: {}", order.order_id)));
    let new_orders = OrdersConsumer::new(&bus, "new-orders")
        .until(stopped())
        .on(move |order: OrderCreatedV2, cx| b.note(&cx, format!("new: {} in {:?}", order.order_id, order.currency)));
    let old_payments = PaymentsConsumer::new(&bus, "old-payments")
        .until(stopped())
        .on(move |paid: PaymentCaptured, cx| c.note(&cx, format!("old: {} cents", paid.amount_cents)));
    let new_payments = PaymentsConsumer::new(&bus, "new-payments")
        .until(stopped())
        .on(move |paid: PaymentCapturedV2, cx| d.note(&cx, format!("new: {} {}", paid.amount, paid.currency)));
    tokio::try_join!(old_orders.run(), new_orders.run(), old_payments.run(), new_payments.run())?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let bus = Bus::open(&std::env::args().nth(1).unwrap_or("memory://".to_owned())).await?;
    let (orders, payments) = (OrdersProducer::new(&bus).await?, PaymentsProducer::new(&bus).await?);
    let ((journal, mut entries), (stop, stopped)) = (mpsc::unbounded_channel(), watch::channel(()));
    let running = tokio::spawn(consumers(bus, Journal(journal), stopped));

    let in_euros = PaymentCaptured::new("order-2", 990);
    let steps = [
        (
            "Before: producers write version 1, and the new consumer upcasts it.",
            orders.publish(&OrderCreated::new("order-1", "ada", vec![], Utc::now())).await?,
        ),
        (
            "Likewise for payments, through the upcast above.",
            payments.publish(&PaymentCaptured::new("order-1", 1250)).await?,
        ),
        (
            "An additive version needs no migration: the old consumer reads it directly.",
            orders.publish(&OrderCreatedV2::new("order-2", "ada", vec![], Utc::now()).with_currency("EUR")).await?,
        ),
        (
            "A breaking version travels with the old one, in one message, until the old consumer is gone.",
            payments.publish((&in_euros, &PaymentCapturedV2::new("order-2", Decimal::new(990, 2), "EUR"))).await?,
        ),
    ];

    let mut seen: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut stop = Some(stop);
    while let Some((id, line)) = entries.recv().await {
        seen.entry(id).or_default().push(line);
        stop.take_if(|_| steps.iter().all(|(_, id)| seen.get(id).is_some_and(|lines| lines.len() >= 2)));
    }
    running.await??;
    for (story, id) in steps {
        let mut lines = seen.remove(&id).unwrap_or_default();
        lines.sort_by(|left, right| right.cmp(left));
        println!("{story}\n  {}", lines.join("\n  "));
        assert_eq!(lines.len(), 2, "each consumer handles each event once");
    }
    Ok(())
}
