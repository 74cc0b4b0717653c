//! `generate`, `lock` and `check` in one folder.

use serde_json::json;

use crate::{Folder, event, optional, with};

const LOCK: &str = "schemas/eventsmith.lock";

fn locked() -> Folder {
    let folder = Folder::new();
    folder.write("schemas/order.avsc", event("Order", json!([]))).run("lock").ok();
    folder
}

#[test]
fn generate_checks_for_a_stale_file_whatever_its_line_endings() {
    let folder = locked();
    folder.run("generate --out src/events.rs --check").fails(1, "stale");
    folder.run("generate --out src/events.rs").ok();
    for file in ["src/events.rs", LOCK] {
        folder.write(file, folder.read(file).replace('\n', "\r\n"));
    }
    folder.run("generate schemas --out src/events.rs --check").ok();
    folder.run("check").ok();
    folder
        .write("schemas/order.avsc", event("Order", json!([optional("note")])))
        .run("generate --out src/events.rs --check")
        .fails(1, "stale");
    folder
        .write("schemas/order.avsc", "{")
        .run("generate --out src/events.rs --format json")
        .fails(2, r#""code": "syntax""#);
}

#[test]
fn a_compatible_change_must_be_locked_and_a_doc_edit_need_not() {
    let folder = locked();
    let before = folder.read(LOCK);
    folder.write("schemas/order.avsc", with(event("Order", json!([])), "/doc", json!("An order."))).run("check").ok();
    assert_eq!((folder.run("lock").ok().stderr.contains("up to date"), folder.read(LOCK)), (true, before.clone()));

    folder
        .write("schemas/order.avsc", event("Order", json!([optional("note")])))
        .run("check")
        .fails(1, "run `eventsmith lock`");
    folder.run("generate --out events.rs").ok();
    assert_eq!(folder.read(LOCK), before);
    folder.run("lock").ok();
    folder.run("check").ok();
    assert_eq!(folder.read(LOCK).matches(r#""id": ""#).count(), 2);
    assert_eq!(std::fs::read_dir(folder.path("schemas")).unwrap().count(), 2, "no draft is left behind");
}

#[test]
fn a_breaking_change_is_refused_everywhere_until_it_is_a_version() {
    let (folder, required) = (locked(), json!([{"name": "total", "type": "long"}]));
    let before = folder.read(LOCK);
    folder.write("schemas/order.avsc", event("Order", required.clone()));
    ["check", "lock", "generate --out events.rs"]
        .into_iter()
        .for_each(|command| folder.run(command).fails(1, "make this `OrderV2`"));
    assert_eq!((folder.read(LOCK), folder.path("events.rs").exists()), (before, false));
    folder
        .write("schemas/order.avsc", event("Order", json!([])))
        .write("schemas/order2.avsc", event("OrderV2", required))
        .run("lock")
        .ok();
}

#[test]
fn an_event_is_only_deleted_by_retiring_it_and_its_history_stays() {
    let folder = locked();
    folder.run("lock --retire Order").fails(2, "its schema is still there");
    assert_eq!(folder.remove("schemas/order.avsc").rules("lock"), ["event-deleted"]);
    folder.run("lock --retire Ordre").fails(2, "not in the lock");
    folder.run("lock --retire Order").ok();
    folder.run("check").ok();
    assert!(folder.read(LOCK).contains(r#""retired": true"#));

    assert_eq!(
        folder
            .write("schemas/order.avsc", with(event("Order", json!([])), "/fields/0/type", json!("long")))
            .rules("lock"),
        ["key-encoding-changed", "type-changed"]
    );
    assert_eq!(
        folder
            .write("schemas/order.avsc", with(event("OrderV2", json!([])), "/x-event/topic", json!("sales")))
            .rules("lock"),
        ["topic-changed"]
    );
}

#[test]
fn the_type_on_the_wire_survives_a_rename_and_passes_to_new_versions() {
    let folder = locked();
    folder.write("schemas/eventsmith.toml", "compatibility = 'backward'");
    folder
        .write("schemas/order.avsc", with(event("Purchase", json!([])), "/aliases", json!(["Order"])))
        .run("lock")
        .ok();
    folder.write("schemas/order.avsc", event("PurchaseV2", json!([]))).run("lock --retire Purchase").ok();
    assert!(folder.run("generate --out -").ok().text().contains(r#"const TYPE: &'static str = "shop.Order";"#));
}

#[test]
fn an_edited_lock_is_refused() {
    let folder = locked();
    folder
        .write(LOCK, folder.read(LOCK).replace(r#""type": "string""#, r#""type": "bytes""#))
        .run("check")
        .fails(2, "has been edited");
}

#[test]
fn settings_beside_the_manifest_are_not_ignored() {
    locked()
        .write("Cargo.toml", "")
        .write("eventsmith.toml", "")
        .run("check")
        .fails(2, "move it to schemas/eventsmith.toml");
}

#[test]
fn exports_of_derived_events_are_gated_but_never_block_or_join_the_build() {
    let (folder, export) = (locked(), "schemas/derived/orders/shop.Paid.avsc");
    folder
        .write("schemas/derived/orders/.eventsmith-export", "")
        .write(export, event("Paid", json!([])))
        .run("lock")
        .ok();
    folder.write(export, event("Paid", json!([{"name": "total", "type": "long"}]))).run("check").fails(1, "PaidV2");
    assert!(!folder.run("generate --out -").ok().text().contains("Paid"));
    assert!(folder.run("generate schemas/derived/orders --out -").ok().text().contains("pub struct Paid"));
}
