//! A crate of a user's, built by Cargo, with no optional feature of the runtime, and Avro alone.

use std::process::Command;

use serde_json::json;

use crate::{Folder, checkout, event, optional};

#[test]
#[ignore = "builds a crate: run tests/run"]
fn build_rs_reruns_only_when_it_must_and_writes_what_generate_does() {
    let (folder, checkout) = (Folder::new(), checkout());
    let manifest = format!(
        "[package]\nname = 'user'\nedition = '2021'\n[workspace]\n[profile.dev]\ndebug = false\n\
         [dependencies]\neventsmith = {{ path = {:?}, default-features = false }}\n[build-dependencies]\n\
         eventsmith-codegen = {{ path = {:?}, default-features = false, features = ['avro'] }}\n",
        checkout.join("runtime"),
        checkout.join("codegen/emit"),
    );
    folder
        .write("Cargo.toml", manifest)
        .write("Cargo.lock", std::fs::read_to_string(checkout.join("Cargo.lock")).unwrap());
    folder
        .write("build.rs", r#"fn main() -> eventsmith_codegen::Result<()> { eventsmith_codegen::compile("schemas") }"#);
    let main = r#"#![deny(warnings)] eventsmith::include_events!(); fn main() { print!("{}", include_str!(concat!(env!("OUT_DIR"), "/eventsmith.rs"))) }"#;
    folder.write("src/main.rs", main).write("schemas/order.avsc", event("Order", json!([])));

    // Whether the build script ran, or what the build said if it failed.
    let build = |folder: &Folder| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["run", "--offline", "--verbose", "--color=never"])
            .env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/user-crate"));
        let output = cargo.current_dir(folder.path("")).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        if !output.status.success() {
            return Err(log);
        }
        assert!(output.stdout == folder.run("generate --out -").ok().stdout);
        Ok(log
            .lines()
            .any(|line| line.contains("Running") && line.contains("/user-") && line.ends_with("build-script-build`")))
    };
    assert_eq!(build(&folder), Ok(true));
    assert_eq!(build(&folder), Ok(false));
    assert_eq!(build(folder.write("README.md", "").write("src/main.rs", format!("{main}\n"))), Ok(false));
    assert_eq!(build(folder.write("schemas/deep/other.avsc", event("Other", json!([])))), Ok(true));
    assert_eq!(build(folder.remove("schemas/deep/other.avsc")), Ok(true));
    let kinds = json!([{"type": "fixed", "name": "Code", "size": 2}, {"type": "enum", "name": "Suit", "symbols": ["A"]}, "int"]);
    folder.write("schemas/kinds.avsc", json!({"type": "array", "items": kinds}));
    assert_eq!(build(folder.write("schemas/eventsmith.toml", "rust = { views = false, serde = false }")), Ok(true));
    let lean = folder.run("generate --out -").ok();
    assert!(
        lean.text().contains("pub enum Suit") && !lean.text().contains("serde") && !lean.text().contains("OrderRef")
    );
    assert_eq!(build(folder.remove("schemas/eventsmith.toml").remove("schemas/kinds.avsc")), Ok(true));
    let refusal = build(folder.write("schemas/note.json", json!({"title": "Note", "type": "object"}))).unwrap_err();
    assert!(refusal.contains("note.json") && refusal.contains("turn on the feature `json-schema`"), "{refusal}");
    folder.remove("schemas/note.json").run("lock").ok();
    assert_eq!(build(&folder), Ok(true));

    let lock = folder.read("schemas/eventsmith.lock");
    assert_eq!(build(folder.write("schemas/order.avsc", event("Order", json!([optional("note")])))), Ok(true));
    let breaking = json!([{"name": "total", "type": "long"}]);
    assert!(
        build(folder.write("schemas/order.avsc", event("Order", breaking.clone())))
            .unwrap_err()
            .contains("error[field-added-without-default]")
    );
    assert_eq!(folder.read("schemas/eventsmith.lock"), lock);

    // With no upcast, a crate that only publishes builds, and one that receives does not.
    assert_eq!(
        build(
            folder
                .write("schemas/order.avsc", event("Order", json!([])))
                .write("schemas/v2.avsc", event("OrderV2", breaking))
        ),
        Ok(true)
    );
    let receiving = format!(
        "{main} pub fn read(m: &eventsmith::Message) {{ let _ = <OrdersEvent as eventsmith::ReceiveTopic>::from_message(m); }}"
    );
    assert!(build(folder.write("src/main.rs", receiving)).unwrap_err().contains("write `impl eventsmith::Upcast<"));
}
