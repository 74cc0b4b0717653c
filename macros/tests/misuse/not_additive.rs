#![allow(dead_code)]
use eventsmith::Event;

#[derive(Event)]
#[event(topic = "t")]
struct Order { #[event(key)] id: String, total: i64 }

// misuse
#[derive(Event)]
#[event(topic = "t", previous = Order)]
struct OrderV2 { #[event(key)] id: String, #[event(since = 2)] note: Option<String> }

fn main() {}
