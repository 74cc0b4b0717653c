//! How long 100 derived events take to compile, beside the same structs with serde's and
//! apache-avro's derives. Each crate encodes and decodes every event, so that no code is left unbuilt.

use eventsmith_timing::Table;

use crate::process::{Scratch, checkout, milliseconds, race};

const FIELDS: &str = "id: String, at: i64, count: i32, paid: bool, weight: f64, note: Option<String>, tags: Vec<String>, totals: Vec<i64>";

struct Contender {
    name: &'static str,
    dependencies: String,
    attributes: &'static str,
    round_trip: &'static str,
}

impl Contender {
    fn source(&self, round: usize) -> String {
        let structs: String =
            (0..100).map(|number| format!("{}\npub struct Event{number} {{ {FIELDS} }}\n", self.attributes)).collect();
        let calls: String = (0..100).map(|number| format!("round_trip::<Event{number}>(&bytes);\n")).collect();
        format!(
            "{structs}{}\nfn main() {{ let bytes = std::fs::read(\"{round}\").unwrap();\n{calls} }}\n",
            self.round_trip
        )
    }

    /// Seconds to compile the crate itself, its dependencies being built.
    fn build(&self, arguments: &str, round: usize) -> f64 {
        let scratch = Scratch::new(&format!("derive-{}", self.name), &format!("[dependencies]\n{}", self.dependencies));
        scratch.write("src/main.rs", &self.source(round));
        milliseconds(scratch.cargo(arguments).env("CARGO_INCREMENTAL", "0"), 0) / 1e3
    }
}

pub fn run(table: &Table) {
    let runtime = checkout().join("runtime");
    let contenders = [
        Contender {
            name: "eventsmith",
            dependencies: format!("eventsmith = {{ path = {runtime:?}, default-features = false, features = ['derive'] }}"),
            attributes: "#[derive(eventsmith::Event)]\n#[event(topic = \"t\", key = \"id\")]",
            round_trip: "#[inline(never)] fn round_trip<T: eventsmith::Avro>(bytes: &[u8]) { println!(\"{:?}\", T::decode(bytes).unwrap().to_bytes()); }",
        },
        Contender {
            name: "apache-avro",
            dependencies: "apache-avro = { version = '0.23', features = ['derive'] }\nserde_json = '1'\nserde = { version = '1', features = ['derive'] }".to_owned(),
            attributes: "#[derive(serde::Serialize, serde::Deserialize, apache_avro::AvroSchema)]",
            round_trip: "#[inline(never)] fn round_trip<T: apache_avro::AvroSchema + serde::Serialize + serde::de::DeserializeOwned>(mut bytes: &[u8]) {
                let schema = T::get_schema();
                let event: T = apache_avro::reader::datum::GenericDatumReader::builder(&schema).build().unwrap().read_deser(&mut bytes).unwrap();
                println!(\"{:?}\", apache_avro::writer::datum::GenericDatumWriter::builder(&schema).build().unwrap().write_ser_to_vec(&event));
            }",
        },
    ];
    for (profile, arguments) in [("check", "check"), ("debug", "build"), ("release", "build --release")] {
        if table.filter.as_ref().is_some_and(|filter| filter != profile) {
            continue;
        }
        // The first round also builds the dependencies, so the least is that of a later one.
        let mut round = 0;
        let [ours, theirs] = race(3, |side| {
            round += 1;
            contenders[side].build(arguments, round)
        });
        table.row(&format!("derive-compile/{profile}"), "serde+apache-avro", ours, theirs, "s");
    }
}
