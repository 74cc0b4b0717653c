//! Random JSON Schemas: generated code against Python's jsonschema, and the gate against brute force.

use eventsmith_schema::diagnostic::Diagnostics;
use eventsmith_schema::json::Json;
use eventsmith_schema::json_schema::JsonSchema;
use eventsmith_schema::json_schema::Reading;
use eventsmith_schema::json_schema::subset::differences;
use eventsmith_suite::{PythonValidator, random_json};
use fastrand::Rng;
use serde_json::Value;

use crate::generated::random::*;

fn read(schema: &Value) -> JsonSchema {
    let mut diagnostics = Diagnostics::default();
    let json = Json::parse(&schema.to_string(), Default::default(), &mut diagnostics).unwrap();
    let read = JsonSchema::from_printed(json, &mut diagnostics);
    assert!(!diagnostics.has_errors(), "{schema}: {diagnostics:?}");
    read
}

fn parse(json: &Json) -> Value {
    serde_json::from_str(&json.to_string()).unwrap()
}

/// Documents at random, and others near those that are valid for `schema`.
fn documents(rng: &mut Rng, schema: &Value, count: usize) -> Vec<Value> {
    let (validator, schema) = (jsonschema::validator_for(schema).unwrap(), read(schema));
    let mut all: Vec<Value> = [schema.smallest(), schema.fullest()].iter().flatten().map(parse).collect();
    let mut valid = all.clone();
    while all.len() < count {
        let near = rng.choice(&valid).filter(|_| rng.u8(..3) > 0);
        all.push(near.map_or_else(
            || random_json::document(&mut rng.fork(), 3),
            |near| random_json::mutated(&mut Rng::with_seed(all.len() as u64), near),
        ));
        valid.extend(all.last().filter(|last| validator.is_valid(last)).cloned());
    }
    all
}

#[test]
#[ignore = "needs Python's jsonschema"]
fn generated_code_has_the_verdict_of_python_and_loses_nothing() {
    let (mut python, mut valid, mut total, mut faults) = (PythonValidator::start(), 0, 0, Vec::new());
    for (seed, subject) in include!(concat!(env!("OUT_DIR"), "/random_list.rs")) {
        let schema = random_json::schema(&mut Rng::with_seed(seed));
        let documents = documents(&mut Rng::with_seed(seed), &schema, 150);
        let (exported, consumer) = (
            jsonschema::validator_for(&serde_json::from_str(&(subject.schema)()).unwrap()).unwrap(),
            read(&schema).validator().unwrap(),
        );
        for (document, is_valid) in documents.iter().zip(python.verdicts("2020-12", &schema, &[], &documents)) {
            let text = document.to_string();
            let fault = subject.disagreement(&text, is_valid).or_else(|| {
                (exported.is_valid(document) != is_valid).then(|| format!("exports a schema that differs on {text}"))
            });
            // A consumer takes what the gate counts on.
            let fault = fault.or_else(|| match (subject.as_consumer)(&text) {
                Ok(None) => None,
                Ok(Some(kept)) => {
                    (subject.strictly)(&kept).err().map(|error| format!("keeps {kept} of {text}: {error}"))
                }
                // A property that is declared and also barred is not one that the type does not know.
                Err(error) if error.to_string().contains("`false`") => None,
                Err(error) => consumer.receive(&text).ok().map(|_| format!("does not receive {text}: {error}")),
            });
            faults.extend(fault.map(|fault| format!("seed {seed}, {schema}\n    {fault}")));
            (valid, total) = (valid + usize::from(is_valid), total + 1);
        }
        faults.dedup_by_key(|fault| fault.split(',').next().map(str::to_owned));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!((total / 5..total * 4 / 5).contains(&valid), "{valid} of {total} documents are valid");
}

#[test]
fn the_gate_passes_no_edit_that_a_document_breaks_and_shows_each_break() {
    let (mut passed, mut broken, mut undecided) = (0, 0, 0);
    let seeds = std::env::var("EVENTSMITH_TEST_EDITS").map_or(400, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);

        let old = random_json::schema(&mut rng);
        let new = (0..rng.u8(1..4)).fold(old.clone(), |schema, _| random_json::edited(&mut rng, &schema));
        for (writer, reader) in [(&old, &new), (&new, &old)] {
            let [writes, reads] = [writer, reader].map(|schema| jsonschema::validator_for(schema).unwrap());
            let breaks = |document: &Value| writes.is_valid(document) && !reads.is_valid(document);
            let mut gaps = differences(&read(writer), &read(reader), Reading::Strict);
            gaps.retain(|difference| difference.change.is_gap());
            let witnesses: Vec<Value> = gaps.iter().filter_map(|gap| gap.witness.as_ref()).map(parse).collect();
            assert!(witnesses.iter().all(breaks), "seed {seed}: {witnesses:?} for\n{writer}\n{reader}");
            if gaps.is_empty() {
                let missed = documents(&mut rng, writer, 150).into_iter().find(breaks);
                assert_eq!(missed, None, "seed {seed}:\n{writer}\n{reader}");
                let by_default = differences(&read(writer), &read(reader), Reading::Declared);
                assert!(
                    by_default.iter().all(|one| !one.change.is_gap() || one.witness.is_none()),
                    "seed {seed}:\n{writer}\n{reader}"
                );
            }
            *match (gaps.is_empty(), witnesses.is_empty()) {
                (true, _) => &mut passed,
                (_, false) => &mut broken,
                _ => &mut undecided,
            } += 1;
        }
    }
    println!("{passed} passed, {broken} broken, {undecided} undecided");
    assert!(
        broken > passed / 10 && undecided < (passed + broken) / 20,
        "{passed} passed, {broken} broken, {undecided} undecided"
    );
}
