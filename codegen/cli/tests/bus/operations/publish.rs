//! `eventsmith publish`.

use eventsmith::chrono::{DateTime, NaiveDate, Utc};
use eventsmith::json::Describe;
use eventsmith::privacy::{KeyStore, Keys, Layout, MasterKeys};
use eventsmith::registries::Confluent;
use eventsmith::transports::Stored;
use eventsmith::{Avro, Event, Topic, Uuid};
use eventsmith_runtime_tests::events::{Registered, posted};
use eventsmith_runtime_tests::ledger::Ledger;
use eventsmith_runtime_tests::registry::Registry;
use eventsmith_runtime_tests::stage::Stage;
use serde_json::json;

use super::{MASTER_KEY, Site, postings};

#[derive(Avro)]
enum Region {
    North,
    South,
}

#[derive(Avro)]
struct Owner {
    tags: Vec<String>,
    number: i32,
}

#[derive(Event)]
#[event(topic = "keys", namespace = "every", key = ["owner.number", "id", "text", "long", "flag", "region", "bytes", "fixed", "day", "time"])]
struct Keyed {
    note: Option<String>,
    owner: Owner,
    id: Uuid,
    text: String,
    long: i64,
    flag: bool,
    region: Region,
    bytes: Vec<u8>,
    fixed: [u8; 2],
    day: NaiveDate,
    time: DateTime<Utc>,
}

#[derive(Topic)]
#[allow(dead_code, reason = "it is only published")]
enum KeysEvent {
    Keyed(Keyed),
}

#[derive(Event)]
#[event(topic = "refunds", namespace = "shop", format = "json")]
struct Refunded {
    #[event(key)]
    id: Uuid,
    #[event(key)]
    number: u32,
    #[event(key)]
    text: String,
}

#[derive(Topic)]
#[allow(dead_code, reason = "it is only published")]
enum RefundsEvent {
    Refunded(Refunded),
}

const ID: &str = "0192D3A4-5B6C-7D8E-9FA0-B1C2D3E4F506";

/// Asserts that there are two messages, which differ only in their id and time.
#[track_caller]
fn assert_twins(stored: &[Stored], with_payload: bool) {
    assert_eq!(stored.len(), 2);
    let [first, second] = [0, 1].map(|index| {
        let Stored { origin, message } = &stored[index];
        let headers =
            message.headers.iter().map(|(name, value)| (name, value.filter(|_| !["ce_id", "ce_time"].contains(&name))));
        (origin.partition, &message.key, message.payload.as_ref().filter(|_| with_payload), headers.collect::<Vec<_>>())
    });
    assert_eq!(first, second);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_writes_what_a_typed_producer_writes() {
    let site = Site::new();
    let (stage, registry) = (site.stage().await, Registry::start());
    let (bus, id) = (stage.bus.clone().with_source("eventsmith"), ID.parse().unwrap());

    site.declare::<Keyed>("");
    site.cluster.create("keys", 8).await;
    let keyed = Keyed {
        note: Some("n".into()),
        owner: Owner { tags: vec!["a".into()], number: -7 },
        id,
        text: "é".into(),
        long: 1 << 40,
        flag: true,
        region: Region::South,
        bytes: vec![0, 255],
        fixed: *b"ab",
        day: "2027-01-31".parse().unwrap(),
        time: "2027-01-31T12:00:00Z".parse().unwrap(),
    };
    KeysProducer::new(&bus).await.unwrap().publish(&keyed).await.unwrap();
    let line = json!({
        "note": "n", "owner": { "tags": ["a"], "number": -7 }, "id": ID.to_lowercase(), "text": "é", "long": 1i64 << 40,
        "flag": true, "region": "South", "bytes": "\u{0}\u{ff}", "fixed": "ab", "day": "2027-01-31",
        "time": "2027-01-31T13:00:00+01:00",
    });
    site.pipe("publish ~keys", line.to_string()).says(0, "published 1");
    assert_twins(&stage.stored("keys").await, true);

    let mut schema: serde_json::Value = serde_json::from_str(&Refunded::json_schema()).unwrap();
    schema["title"] = "shop.Refunded".into();
    schema["x-event"] = json!({ "topic": "~refunds", "key": Refunded::KEY_FIELDS });
    site.append("Refunded.json", &schema.to_string());
    site.cluster.create("refunds", 8).await;
    RefundsProducer::new(&bus).await.unwrap().publish(&Refunded { id, number: 100, text: "t".into() }).await.unwrap();
    // The same values, spelt otherwise.
    site.pipe("publish ~refunds", format!(r#"{{"id": "{ID}", "number": 1e2, "text": "\u0074"}}"#))
        .says(0, "published 1");
    let stored = stage.stored("refunds").await;
    assert_twins(&stored, false);
    let read = |stored: &Stored| <RefundsEvent as eventsmith::ReceiveTopic>::from_message(&stored.message).unwrap();
    assert!(matches!(read(&stored[1]), Some(RefundsEvent::Refunded(Refunded { number: 100, .. }))));

    // A subject is named after its topic, which on a shared broker the two producers spell differently.
    if site.cluster.is_mock() {
        let framed = format!("publish accounts --type Posted --registry {}", registry.url);
        site.pipe(&framed, postings(1, 0..1)).says(2, "bank.");
        let bus = bus.with_registry(Confluent::new(&registry.url).open().unwrap().register_schemas());
        Stage::on(&bus).await.producer.publish(&posted(0, 0)).await.unwrap();
        site.pipe(&framed, postings(1, 0..1)).says(0, "published 1");
        assert_twins(&stage.stored("accounts").await, true);
        assert_eq!(site.objects(&format!("tail accounts --registry {}", registry.url))[1]["event"]["account"], "a-0");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_line_is_named_and_nothing_is_sent_unless_asked() {
    let site = Site::new();
    let stage = site.stage().await;
    let large = json!({ "account": "a-0", "sequence": 0, "memo": "x".repeat(1 << 20) }).to_string();
    let lines: [&[u8]; 8] = [
        b"\xef\xbb\xbf{\"account\":\"a-0\",\"sequence\":0,\"memo\":\"\"}",
        b"",
        br#"{"account":"a-0","sequence":"one","memo":""}"#,
        b"{oops",
        b"\xff",
        large.as_bytes(),
        &[b'['; 100_000],
        br#"{"account":"a-0","sequence":1,"memo":""}"#,
    ];
    let publish =
        |options: &str| site.pipe(&format!("publish ~accounts --type Posted{options}"), lines.join(&b"\r\n"[..]));
    publish("")
        .says(2, "line 3: column 29: at `sequence`")
        .says(2, "line 6: the event takes")
        .says(2, "nothing was sent");
    let report = publish(" --skip-invalid --dry-run --format json").says(1, "").objects().remove(0);
    let named: Vec<_> = report["errors"].as_array().unwrap().iter().map(|error| &error["line"]).collect();
    assert_eq!(json!([named, report["valid"], report["published"]]), json!([[3, 4, 5, 6, 7], 2, 0]));
    assert_eq!(stage.stored("accounts").await.len(), 0);
    publish(" --skip-invalid").says(1, "published 2");
    assert_eq!(stage.stored("accounts").await.len(), 2);

    site.run("publish ~accounts").says(2, "--type: bank.Closed, bank.Posted");
    site.run("publish ~accounts --type Postd").says(2, "`Posted`");
    site.run("publish ~acounts").says(2, "no event has the topic");

    site.declare::<Registered>("subject = \"id\"");
    site.cluster.create("people", 1).await;
    let person = r#"{"id":"p-1","email":"ada@example.com"}"#;
    site.pipe("publish ~people", person).says(2, "--allow-clear-personal-data");
    site.pipe("publish ~people --envelope", format!(r#"{{"event":{person}}}"#)).says(2, "--allow-clear-personal-data");
    assert_eq!(stage.stored("people").await.len(), 0);
    let key_store = format!("sqlite://{}", site.folder.path().join("keys.db").display());
    let (store, master) = (KeyStore::open(&key_store).await.unwrap(), MasterKeys::parse(MASTER_KEY).await.unwrap());
    let keys = Keys::new(&store, master).await.unwrap();
    site.pipe("publish ~people --key-store sqlite://keys.db", person).says(0, "published 1");
    let sealed = stage.stored("people").await.remove(0).message.payload.unwrap();
    assert!(!String::from_utf8_lossy(&sealed).contains("ada@"));
    let opened = keys.open(&Layout::avro(Registered::schema(), "id"), &sealed[10..]).await.unwrap();
    assert!(opened.ends_with(b"ada@example.com"));

    site.run("lock").says(0, "");
    site.replace("bank.Posted.avsc", r#""long""#, r#""string""#);
    site.pipe("publish ~accounts --type Posted", r#"{"account":"a-0","sequence":"one","memo":""}"#).says(1, "sequence");
    assert_eq!(stage.stored("accounts").await.len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_keys_events_keep_the_order_of_their_lines() {
    let site = Site::new();
    // On the mock, more than one round of sending.
    let (stage, ledger, accounts) =
        (site.stage().await, Ledger::default(), if site.cluster.is_mock() { 600 } else { 10 });
    site.pipe("publish ~accounts --type bank.Posted", postings(accounts, 0..20)).says(0, "published");
    stage.consumer("billing").until(ledger.reaches(20 * accounts)).run(ledger.clone()).await.unwrap();
    ledger.assert_each_once_in_order(accounts, 0..20);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_tail_prints_can_be_published_again_with_its_ids() {
    let (from, to) = (Site::new(), Site::new());
    let (stage, copy) = (from.stage().await, to.stage().await);
    stage.post(1, 0..2).await;
    from.pipe("publish ~accounts --envelope", r#"{"type":"Closed","event":{"account":"a-0"}}"#).says(0, "published 1");
    stage.producer.tombstone("a-0").await.unwrap();
    let printed = from.run("tail ~accounts --format json").says(0, "bank.Closed").stdout;
    to.pipe("publish ~accounts --envelope", printed).says(0, "published 4");
    let essence = |stored: Stored| {
        let headers =
            ["ce_id", "ce_source", "ce_type"].map(|name| stored.message.headers.text(name).map(str::to_owned));
        (stored.message.key, stored.message.payload, headers)
    };
    let [original, copied] = [stage.stored("accounts").await, copy.stored("accounts").await];
    assert_eq!(
        original.into_iter().map(essence).collect::<Vec<_>>(),
        copied.into_iter().map(essence).collect::<Vec<_>>()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_json_version_that_only_adds_says_who_can_read_it() {
    let site = Site::new();
    let stage = site.stage().await;
    site.cluster.create("clicks", 1).await;
    let (id, number) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    let versions = [json!({ "id": id }), json!({ "id": id, "x": number }), json!({ "id": id, "x": id })];
    for (name, properties) in ["Click", "ClickV2", "ClickV3"].into_iter().zip(versions) {
        let event = json!({ "topic": "~clicks", "key": ["id"] });
        let schema =
            json!({ "title": name, "x-event": event, "type": "object", "properties": properties, "required": ["id"] });
        site.append(&format!("{name}.json"), &schema.to_string());
    }
    site.pipe("publish ~clicks --type ClickV2", r#"{"id":"c","x":"text"}"#).says(2, "line 1: `/x` breaks `type`");
    let lines = (1..=3).map(|version| format!(r#"{{"type":"Click","version":{version},"event":{{"id":"c"}}}}"#));
    site.pipe("publish ~clicks --envelope", lines.collect::<Vec<_>>().join("\n")).says(0, "published 3");
    let stored = stage.stored("clicks").await;
    let said = |name| stored.iter().map(|stored| stored.message.headers.text(name)).collect::<Vec<_>>();
    assert_eq!(said("ce_dataversion"), [Some("1"), Some("2"), Some("3")]);
    assert_eq!(said("eventsmith-readable-from"), [None, Some("1"), None]);
    assert_eq!(site.objects("tail ~clicks --type ClickV2").len(), 1);
}
