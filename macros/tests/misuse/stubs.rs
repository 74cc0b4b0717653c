#![allow(dead_code)]
use eventsmith::{Bus, Event, Topic};

#[derive(Event)]
#[event(topic = "t")]
struct Order { #[event(key)] id: String }

#[derive(Event)]
#[event(topic = "t", previous = Order)]
struct OrderV2 { #[event(key)] id: String, total: i64 }

#[derive(Event)]
#[event(topic = "u")]
struct Elsewhere { #[event(key)] id: String }

#[derive(Topic)]
enum OrdersEvent { Order(OrderV2) }

// misuse
async fn another_topic(orders: OrdersProducer, event: Elsewhere) { let _ = orders.prepare(&event); }

// misuse
fn no_upcast(bus: Bus) { let _ = OrdersConsumer::new(&bus, "g").on(|_: OrderV2, _| async { Ok(()) }); }

fn main() {}
