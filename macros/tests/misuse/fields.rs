#![allow(dead_code)]
use eventsmith::{Avro, Decimal, Pii};

// misuse
#[derive(Avro)]
struct Case0 { a: u64 }

// misuse
#[derive(Avro)]
struct Case1 { a: Option<Option<i32>> }

// misuse
#[derive(Avro)]
struct Case2 { a: &'static str }

// misuse
#[derive(Avro)]
struct Case3 { a: Decimal }

// misuse
#[derive(Avro)]
struct Case4 { #[event(precision = 9)] a: Decimal }

// misuse
#[derive(Avro)]
struct Case5 { #[event(precision = 30, scale = 2)] a: Decimal }

// misuse
#[derive(Avro)]
struct Case6 { #[event(precision = 2, scale = 3)] a: Decimal }

// misuse
#[derive(Avro)]
struct Case7 { #[event(unit = "seconds")] a: i64 }

// misuse
#[derive(Avro)]
struct Case8 { #[event(pii)] a: String }

// misuse
#[derive(Avro)]
struct Case9 { a: Pii<String> }

// misuse
#[derive(Avro)]
struct Case10 { #[event(pii, unit = "millis")] a: Pii<String> }

// misuse
#[derive(Avro)]
struct Case11 { #[event(skip, default)] a: i32 }

// misuse
#[derive(Avro)]
struct Case12 { #[event(skip = true)] a: i32 }

// misuse
#[derive(Avro)]
struct Case13 { #[event(key)] a: i32 }

// misuse
#[derive(Avro)]
struct Case14 { #[event(defualt)] a: i32 }

// misuse
#[derive(Avro)]
struct Case15 { #[event(rename = "a-b")] a: i32 }

// misuse
#[derive(Avro)]
struct Case16 { a: i32, #[event(rename = "a")] b: i32 }

fn main() {}
