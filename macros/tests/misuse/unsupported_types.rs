#![allow(dead_code)]
use eventsmith::{Avro, Event};

struct Plain;

// misuse
#[derive(Avro)]
struct Case1 { a: Plain }

// misuse
#[derive(Avro)]
struct Case2 { a: Vec<std::net::IpAddr> }

// misuse
#[derive(Avro)]
struct Case3 { #[event(unit = "millis")] a: i64 }

// misuse
#[derive(Avro)]
struct Case4 { #[event(default = 1.5)] a: i32 }

#[derive(Avro)]
struct Inner { a: i32 }

// misuse
#[derive(Event)]
#[event(topic = "t")]
struct Case6 { #[event(key)] id: Inner }

// misuse
#[derive(Event)]
#[event(topic = "t")]
struct Case7 { #[event(key = "b")] id: Inner }

fn main() {}
