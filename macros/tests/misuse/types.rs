#![allow(dead_code)]
use eventsmith::{Avro, Pii, Topic};

// misuse
#[derive(Avro)]
struct Case0(i32, i32);

// misuse
#[derive(Avro)]
#[event(name = "A")]
struct Case1(i32);

// misuse
#[derive(Avro)]
struct Case2(Pii<String>);

// misuse
#[derive(Avro)]
#[event(topic = "t")]
struct Case3 { a: i32 }

// misuse
#[derive(Avro)]
#[event(name = "int")]
struct Case4 { a: i32 }

// misuse
#[derive(Avro)]
enum Case5 {}

// misuse
#[derive(Avro)]
union Case6 { a: i32 }

// misuse
#[derive(Avro)]
enum Case7 { A, #[event(rename = "A")] B }

// misuse
#[derive(Avro)]
enum Case8 { #[event(default)] A, #[event(default)] B }

// misuse
#[derive(Avro)]
enum Case9 { A() }

// misuse
#[derive(Avro)]
enum Case10 { A(i32), B(u8) }

// misuse
#[derive(Avro)]
enum Case11 { A(Option<i32>) }

// misuse
#[derive(Avro)]
enum Case12 { A(i32), B(Vec<Self>) }

// misuse
#[derive(Avro)]
enum Case13 { #[event(rename = "B")] A(i32) }

// misuse
#[derive(Topic)]
struct Case14;

// misuse
#[derive(Topic)]
enum Case15 { A }

fn main() {}
