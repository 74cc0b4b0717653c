//! How long each other command takes as a whole process, and how that grows to ten times the input.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use eventsmith_timing::{Table, least};
use serde_json::json;

use crate::process::{checkout, eventsmith, milliseconds};
use crate::schemas::write_avro;

type Times = Vec<(&'static str, f64)>;

pub fn run(table: &Table) {
    let groups = [("schemas", 1000, on_schemas as fn(usize) -> Times), ("events", 20_000, on_events)];
    for (group, usual, measure) in groups.into_iter().filter(|(group, ..)| table.wants(&format!("{group}/"))) {
        for ((case, once), (_, tenfold)) in measure(usual).into_iter().zip(measure(10 * usual)) {
            table.row(&format!("{group}/{case}/{}", 10 * usual), "linear-growth", tenfold, once * 10.0, "ms");
        }
    }
}

fn command(folder: &Path, line: &str) -> Command {
    let mut command = eventsmith();
    command.args(line.split(' ')).current_dir(folder);
    command
}

/// The least of three runs, each of which must have the same effect.
fn time(command: &mut Command) -> f64 {
    least((0..3).map(|_| milliseconds(command, 0)))
}

fn on_schemas(events: usize) -> Times {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    for (name, revision) in [("before", 3), ("schemas", 4)] {
        std::fs::create_dir(folder.join(name)).unwrap();
        write_avro(&folder.join(name), events, revision);
    }
    let topics = Vec::from_iter((0..events / 10).map(|number| format!("topic-{number}")));
    let settings = format!("[services.shop]\nproduces = {topics:?}\nconsumes = {topics:?}");
    std::fs::write(folder.join("schemas/eventsmith.toml"), settings).unwrap();
    let lines = [
        ("diff", "diff before schemas"),
        ("docs", "docs --out site"),
        ("asyncapi", "asyncapi"),
        ("acl", "acl"),
        ("alerts", "alerts"),
    ];
    lines.into_iter().map(|(case, line)| (case, time(&mut command(folder, line)))).collect()
}

/// Orders of five items, on NATS. Each size has topics of its own.
fn on_events(events: usize) -> Times {
    let (temporary, topic) = (tempfile::tempdir().unwrap(), format!("orders-{events}"));
    let folder = temporary.path();
    for name in ["LineItem.avsc", "OrderCreated.avsc"] {
        let schema = std::fs::read_to_string(checkout().join("schemas/orders").join(name)).unwrap();
        std::fs::write(folder.join(name), schema.replace(r#""orders""#, &format!("{topic:?}"))).unwrap();
    }
    let order = |number: usize| {
        let items = Vec::from_iter(
            (0..5).map(|item| json!({"sku": format!("SKU-{item}"), "unit_price": "12.50", "quantity": 2})),
        );
        let (id, customer) = (format!("order-{number}"), format!("customer-{}", number % 997));
        format!(
            "{}\n",
            json!({"order_id": id, "customer_id": customer, "items": items, "placed_at": "2027-01-04T09:30:00Z"})
        )
    };
    std::fs::write(folder.join("orders.jsonl"), (0..events).map(order).collect::<String>()).unwrap();
    let bus = std::env::var("EVENTSMITH_TEST_NATS").unwrap();
    let on_bus = |line: &str| {
        let mut command = command(folder, &line.replace("TOPIC", &topic));
        command.env("EVENTSMITH_BUS", &bus);
        command
    };
    milliseconds(&mut on_bus("topics apply"), 0);
    let published = milliseconds(&mut on_bus("publish TOPIC orders.jsonl"), 0);
    write_dead_letters(&bus, &topic, events);
    for line in ["tail TOPIC", "dlq list TOPIC --format json"] {
        let output = on_bus(line).output().unwrap();
        assert_eq!(output.stdout.lines().count(), events, "{line}");
    }
    let replayed = milliseconds(&mut on_bus("dlq replay TOPIC"), 0);
    let lines = [
        ("encode", "encode --schema OrderCreated.avsc orders.jsonl"),
        ("publish-dry", "publish TOPIC orders.jsonl --dry-run"),
        ("tail", "tail TOPIC"),
        ("tail-json", "tail TOPIC --format json"),
        ("tail-key", "tail TOPIC --key order-7"),
        ("dlq-list", "dlq list TOPIC"),
        ("lag", "lag TOPIC --group billing --interval 0s"),
        ("capacity", "capacity TOPIC --rate 1000 --measure"),
        ("offsets-reset", "offsets reset TOPIC --group billing --to-end"),
        ("topics-plan", "topics plan"),
    ];
    [("publish", published), ("dlq-replay", replayed)]
        .into_iter()
        .chain(lines.map(|(case, line)| (case, time(&mut on_bus(line)))))
        .collect()
}

/// No command writes one, so they are sent in NATS's own protocol.
fn write_dead_letters(bus: &str, topic: &str, count: usize) {
    let server = TcpStream::connect(bus.trim_start_matches("nats://")).unwrap();
    let (mut out, payload) = (BufWriter::new(&server), "x".repeat(150));
    write!(out, "CONNECT {}\r\n", json!({"headers": true, "verbose": false})).unwrap();
    for number in 0..count {
        let facts = format!(
            "format:1 id:{number} group:billing topic:{topic} partition:0 offset:{number} attempts:3 \
             time:2027-01-04T09:30:00Z error:declined personal:false"
        );
        let facts: String = facts.split(' ').map(|fact| format!("eventsmith-dlq-{fact}\r\n")).collect();
        let head = format!("NATS/1.0\r\neventsmith-nats-key:order-{number}\r\n{facts}\r\n");
        write!(out, "HPUB {topic}.DLQ.0 {} {}\r\n{head}{payload}\r\n", head.len(), head.len() + payload.len()).unwrap();
    }
    out.write_all(b"PING\r\n").and_then(|()| out.flush()).unwrap();
    assert!(BufReader::new(&server).lines().any(|line| line.unwrap() == "PONG"));
}
