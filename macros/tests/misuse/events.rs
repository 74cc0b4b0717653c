#![allow(dead_code)]
use eventsmith::{Event, Pii};

// misuse
#[derive(Event)]
enum Case0 { A }

// misuse
#[derive(Event)]
struct Case1 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topc = "t")]
struct Case2 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = "a b")]
struct Case3 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = 1)]
struct Case4 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic("t"))]
struct Case5 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = "t", topic = "t")]
struct Case6 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = "t")]
struct Case7 { id: String }

// misuse
#[derive(Event)]
#[event(topic = "t", key = "di")]
struct Case8 { id: String }

// misuse
#[derive(Event)]
#[event(topic = "t")]
struct Case9 { #[event(key)] id: Option<String> }

// misuse
#[derive(Event)]
#[event(topic = "t")]
struct Case10 { #[event(key)] id: f64 }

// misuse
#[derive(Event)]
#[event(topic = "t")]
struct Case11 { #[event(key, pii)] id: Pii<String> }

// misuse
#[derive(Event)]
#[event(topic = "t")]
struct Case12 { #[event(key = "a b")] id: String }

// misuse
#[derive(Event)]
#[event(topic = "t")]
struct Case13 { #[event(key)] id: String, #[event(pii)] email: Pii<String> }

// misuse
#[derive(Event)]
#[event(topic = "t")]
struct Case14 { #[event(key, subject)] id: String, #[event(subject)] other: String }

// misuse
#[derive(Event)]
#[event(topic = "t", namespace = "a..b")]
struct Case15 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = "t", name = "A", rename = "B")]
struct Case16 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = "t", version = 0)]
struct Case17 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = "t", compatibility = "backwards")]
struct Case18 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = "t", alias = "Old")]
struct Case19 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = "t")]
struct Case20V2 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = "t", previous = Other)]
struct Case21 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = "t", version = 2, previous = Other, type = "x")]
struct Case22 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = "t", version = 2, previous = Other)]
struct Case23 { #[event(key)] id: String, #[event(since = 2)] total: i64 }

// misuse
#[derive(Event)]
#[event(topic = "t")]
struct Case24 { #[event(key)] id: String, #[event(since = 2)] note: Option<String> }

// misuse
#[derive(Event)]
#[event(topic = "t", version = 2, previous = ())]
struct Case25 { #[event(key)] id: String, #[event(since = 2)] note: Option<String> }

// misuse
#[derive(Event)]
#[event(topic = "t", crate = 1)]
struct Case26 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = "t")]
struct Case27<T> { #[event(key)] id: T }

fn main() {}
