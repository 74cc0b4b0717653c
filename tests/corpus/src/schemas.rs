//! Fingerprints, canonical forms and IDL, against what Java Avro makes of the same files.

use std::collections::BTreeMap;

use eventsmith_schema::avro::{Form, Schema};
use eventsmith_schema::project::Project;
use serde_json::Value;

use crate::{corpus, json, read, try_read};

#[test]
fn every_file_has_the_fingerprints_in_its_manifest() {
    let mut checked = 0;
    for folder in std::fs::read_dir(corpus("avro-real")).unwrap().map(|entry| entry.unwrap().path()) {
        for (file, facts) in json(&folder.join("MANIFEST.json")).as_object().unwrap() {
            let needs = facts["depends_on"].as_array().unwrap().iter().map(|need| folder.join(need.as_str().unwrap()));
            let project = read(&folder.join(file), needs.collect());
            let expected: Vec<(Schema, &Value)> = match facts.get("fingerprints") {
                Some(each) => each
                    .as_object()
                    .unwrap()
                    .iter()
                    .map(|(name, print)| (Schema::of(&project.types, project.types.find(name).unwrap()), print))
                    .collect(),
                None => vec![(project.main_schema(), &facts["fingerprint"])],
            };
            for (schema, fingerprint) in expected {
                assert_eq!(format!("{:016x}", schema.fingerprint()), *fingerprint, "{file}");
                // What rides in a header, or goes to a registry, must be the same schema.
                for form in [Form::Identity, Form::Full] {
                    assert_eq!(
                        Schema::parse(&schema.to_json(form)).unwrap().to_json(form),
                        schema.to_json(form),
                        "{file}"
                    );
                }
            }
            checked += 1;
        }
    }
    assert!(checked > 140, "only {checked} files were found");
}

#[test]
fn canonical_forms_are_the_specifications() {
    let text = std::fs::read_to_string(corpus("avro-spec/data/schema-tests.txt")).unwrap();
    let cases: Vec<&str> = text.split("\n<<INPUT").skip(1).collect();
    assert!(cases.len() > 30);
    for case in cases {
        let (input, expected) = case.split_once("<<canonical ").unwrap();
        let schema = Schema::parse_writer(input.trim().trim_end_matches("INPUT"))
            .unwrap_or_else(|error| panic!("{input}: {error}"));
        assert_eq!(Some(schema.to_json(Form::Canonical).as_str()), expected.lines().next());
        if let Some((_, rest)) = expected.split_once("<<fingerprint ") {
            assert_eq!(Some((schema.fingerprint() as i64).to_string().as_str()), rest.lines().next());
        }
    }
}

/// Every type in full, with its docs and attributes, whatever their order.
fn definitions(project: &Project, only_reachable: bool) -> BTreeMap<String, Value> {
    let reachable = project.types.reachable(project.main_schema().root());
    let types = project.types.iter().filter(|(id, _)| !only_reachable || reachable.contains(id));
    types
        .map(|(id, named)| {
            (named.name.to_string(), serde_json::from_str(&Schema::of(&project.types, id).to_json(Form::Full)).unwrap())
        })
        .collect()
}

#[test]
fn all_18_idl_pairs_agree() {
    let idl = corpus("avro-spec/idl");
    let mut pairs = 0;
    for expected in std::fs::read_dir(idl.join("output")).unwrap().map(|entry| entry.unwrap().path()) {
        let (stem, is_schema) =
            (expected.file_stem().unwrap().to_str().unwrap(), expected.extension().unwrap() == "avsc");
        let input = idl.join(format!("input/{stem}{}.avdl", if is_schema { "_schema" } else { "" }));
        let (ours, java) = (read(&input, vec![idl.join("putOnClassPath")]), read(&expected, Vec::new()));
        assert_eq!(definitions(&ours, is_schema), definitions(&java, is_schema), "{stem}");
        pairs += 1;
    }
    assert_eq!(pairs, 18);
}

#[test]
fn the_idl_error_cases_are_refused() {
    let refusal = |file: &str| try_read(&corpus("avro-spec/idl").join(file), Vec::new()).unwrap_err();
    assert!(refusal("AnnotationOnTypeReference.avdl").contains("a reference to a type cannot be annotated"));
    assert!(refusal("extra/duplicateNameErrorParsing.avdl").contains("conflicting-definition"));
}
