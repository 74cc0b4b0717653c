#![allow(dead_code)]
use eventsmith::{Event, Topic};

#[derive(Event)]
#[event(topic = "t")]
struct Order { #[event(key)] id: String, total: i64 }

#[derive(Event)]
#[event(topic = "u")]
struct Elsewhere { #[event(key)] id: String }

#[derive(Event)]
#[event(topic = "t")]
struct Numbered { #[event(key)] id: i64 }

// misuse
#[derive(Event)]
#[event(topic = "u", version = 2, previous = Order)]
struct Case3 { #[event(key)] id: String }

// misuse
#[derive(Event)]
#[event(topic = "t", version = 2, previous = Order)]
struct Case4 { #[event(key)] other: String }

// misuse
#[derive(Topic)]
enum Case5 { A(Order), B(Elsewhere) }

// misuse
#[derive(Topic)]
enum Case6 { A(Order), B(Numbered) }

fn main() {}
