//! Every schema in the corpus generates and compiles, or this file would not. Its types must then
//! agree with fastavro and apache-avro.

use std::fmt::Debug;

use eventsmith::Avro;
use eventsmith::interop::ApacheAvro;
use eventsmith_suite::{Fastavro, assert_agrees_with_apache_avro, assert_agrees_with_fastavro};

include!(concat!(env!("OUT_DIR"), "/corpus.rs"));

struct Checker {
    fastavro: Fastavro,
    types: usize,
    refused_by_apache_avro: Vec<String>,
}

impl Checker {
    #[allow(dead_code, reason = "nothing calls it while no corpus is named")]
    fn visit<T: Avro + serde::Serialize + serde::de::DeserializeOwned + PartialEq + Debug>(&mut self, file: &str) {
        let values = assert_agrees_with_fastavro::<T>(&mut self.fastavro, 20);
        match T::apache_schema() {
            // apache-avro takes this file's precision of 3,000,000,000 for a decimal; to us it is invalid.
            Ok(_) if file.ends_with("/logicalTypes.avdl") => {}
            Ok(_) => values.iter().for_each(assert_agrees_with_apache_avro),
            Err(error) => self.refused_by_apache_avro.push(format!("{file}: {error}")),
        }
        self.types += 1;
    }
}

#[test]
fn every_type_agrees_with_fastavro_and_apache_avro() {
    let mut checker = Checker { fastavro: Fastavro::start(), types: 0, refused_by_apache_avro: Vec::new() };
    visit_all(&mut checker);
    assert!(checker.types > 200, "only {} types were found", checker.types);
    // apache-avro takes only ASCII names.
    checker.refused_by_apache_avro.retain(|refusal| !refusal.contains("/unicode."));
    assert_eq!(checker.refused_by_apache_avro, [""; 0]);
}
