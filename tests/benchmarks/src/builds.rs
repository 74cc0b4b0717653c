//! A debug build of a crate that encodes and decodes 100 events from `build.rs`: cold, and after a schema's edit.

use eventsmith_timing::Table;

use crate::process::{Scratch, checkout, milliseconds, race};
use crate::schemas::write_avro;

const EVENTS: usize = 100;
const PEER: &str = "rsgen-avro+apache-avro";

fn ours() -> Scratch {
    let [runtime, codegen] = ["runtime", "codegen/emit"].map(|folder| checkout().join(folder));
    let tables = format!(
        "[dependencies]\neventsmith = {{ path = {runtime:?}, default-features = false }}\n\
         [build-dependencies]\neventsmith-codegen = {{ path = {codegen:?}, default-features = false, features = ['avro'] }}"
    );
    let scratch = Scratch::new("build-eventsmith", &tables);
    scratch
        .write("build.rs", r#"fn main() -> eventsmith_codegen::Result<()> { eventsmith_codegen::compile("schemas") }"#);
    let round_trip = r#"eventsmith::include_events!();
        fn round_trip<T: eventsmith::Avro>(bytes: &[u8]) { println!("{:?}", T::decode(bytes).unwrap().to_bytes()); }"#;
    write_main(&scratch, round_trip, |number| format!("shop::area{}::Event{number}", number / 50));
    scratch
}

fn theirs() -> Scratch {
    // The version of apache-avro is the one that rsgen-avro uses, so that it is compiled once.
    let tables = "[dependencies]\napache-avro = '0.21'\n\
         serde = { version = '1', features = ['derive'] }\nserde_json = '1'\n[build-dependencies]\nrsgen-avro = '=0.19.4'";
    let scratch = Scratch::new("build-rsgen-avro", tables);
    let build = r#"fn main() {
        println!("cargo::rerun-if-changed=schemas");
        let builder = rsgen_avro::Generator::builder().implement_avro_schema(rsgen_avro::ImplementAvroSchema::CopyBuildSchema);
        let mut out = std::fs::File::create(std::env::var("OUT_DIR").unwrap() + "/events.rs").unwrap();
        builder.build().unwrap().generate(&rsgen_avro::Source::GlobPattern("schemas/*.avsc"), &mut out).unwrap();
    }"#;
    scratch.write("build.rs", build);
    let round_trip = r#"include!(concat!(env!("OUT_DIR"), "/events.rs"));
        fn round_trip<T: apache_avro::AvroSchema + serde::Serialize + serde::de::DeserializeOwned>(mut bytes: &[u8]) {
            let schema = T::get_schema();
            let event: T = apache_avro::from_value(&apache_avro::from_avro_datum(&schema, &mut bytes, None).unwrap()).unwrap();
            println!("{:?}", apache_avro::to_avro_datum(&schema, apache_avro::to_value(event).unwrap()));
        }"#;
    write_main(&scratch, round_trip, |number| format!("Event{number}"));
    scratch
}

fn write_main(scratch: &Scratch, round_trip: &str, event: impl Fn(usize) -> String) {
    let calls: String = (0..EVENTS).map(|number| format!("round_trip::<{}>(&bytes);\n", event(number))).collect();
    scratch.write(
        "src/main.rs",
        &format!("{round_trip}\nfn main() {{ let bytes = std::fs::read(\"in\").unwrap();\n{calls} }}"),
    );
}

pub fn run(table: &Table) {
    let [cold, again] = ["cold-build/100-events", "rebuild/100-events"];
    if !table.wants(cold) && !table.wants(again) {
        return;
    }
    let crates = [ours(), theirs()];
    for scratch in &crates {
        std::fs::create_dir_all(scratch.folder.join("schemas")).unwrap();
        write_avro(&scratch.folder.join("schemas"), EVENTS, 4);
        milliseconds(&mut scratch.cargo("fetch"), 0);
    }
    let build = |side: usize| milliseconds(crates[side].cargo("build").env_remove("CARGO_INCREMENTAL"), 0) / 1e3;
    if table.wants(cold) {
        let [ours, theirs] = race(2, |side| {
            milliseconds(&mut crates[side].cargo("clean"), 0);
            build(side)
        });
        table.row(cold, PEER, ours, theirs, "s");
    }
    if table.wants(again) {
        race(1, build);
        let mut revision = 4;
        let [ours, theirs] = race(3, |side| {
            revision += usize::from(side == 0);
            // It lies in the middle of what each side generates.
            let (edited, file) = (tempfile::tempdir().unwrap(), format!("event{}.avsc", EVENTS / 2));
            write_avro(edited.path(), EVENTS, revision);
            std::fs::copy(edited.path().join(&file), crates[side].folder.join("schemas").join(file)).unwrap();
            build(side)
        });
        table.row(again, PEER, ours, theirs, "s");
    }
}
