//! Each diagnostic has a failing example, with its code, its place and its fix.

use std::collections::BTreeSet;

use eventsmith_codegen::generate::generate;
use eventsmith_schema::diagnostic::Code;
use eventsmith_schema::project::Inputs;
use eventsmith_schema::report::Report;

/// The code for `files`, and each problem as `code file:line:column fix`.
pub fn run(files: &[(&str, &[u8])]) -> (Option<String>, Vec<String>) {
    let (folder, mut report) = (tempfile::tempdir().unwrap(), Report::default());
    files.iter().for_each(|(name, content)| std::fs::write(folder.path().join(name), content).unwrap());
    let code = generate(&Inputs::at(folder.path()), &mut report).map(|generated| generated.code.to_string());
    let problems = report.take_entries().into_iter().map(|entry| {
        let place = report.sources.locate(entry.span);
        assert!(entry.human(&report.sources).contains(&entry.message));
        format!(
            "{} {}:{}:{} {}",
            entry.code,
            place.path.file_name().unwrap().display(),
            place.line,
            place.column,
            entry.fix
        )
    });
    (code, problems.collect())
}

/// A record with `extra` on its second line, and `fields` from its third.
fn record(extra: &str, fields: &str) -> String {
    format!("{{\"type\": \"record\", \"name\": \"R\",\n{extra}\"fields\": [\n{fields}]}}")
}

fn field(text: &str) -> String {
    record("", text)
}

fn event(settings: &str, fields: &str) -> String {
    record(&format!(r#""x-event": {{{settings}}}, "#), fields)
}

const ID: &str = r#"{"name": "id", "type": "string"}"#;
const KEYED: &str = r#""topic": "t", "key": ["id"]"#;

#[test]
fn each_code_has_an_example() {
    let version_two = |settings: &str, fields: &str| event(settings, fields).replace(r#""R""#, r#""RV2""#);
    let deep = (0..500).fold(r#""int""#.to_owned(), |inner, _| format!(r#"{{"type":"array","items":{inner}}}"#));
    let alone = [
        (field(r#"{"name": "a", "type": "int"},"#), "syntax a.avsc:3:29 look for a stray"),
        (field(r#"{"name": "a", "type": "int", "type": "long"}"#), "duplicate-key a.avsc:3:30 keep one"),
        (field(r#"{"name": "a", "tpye": "int"}"#), "missing-attribute a.avsc:3:15 did you mean `type`?"),
        (field(r#"{"name": "a", "type": [null, "int"]}"#), r#"invalid-attribute a.avsc:3:24 write "null", in quotes"#),
        (field(r#"{"name": "a-b", "type": "int"}"#), "invalid-name a.avsc:3:10 start with a letter"),
        (field(r#"{"name": "é", "type": "strng"}"#), "unknown-type a.avsc:3:23 did you mean `string`?"),
        (field(&format!("{ID},\n{ID}")), "duplicate-name a.avsc:4:10 rename or remove one"),
        (
            field(r#"{"name": "a", "type": ["int", {"type": "int", "logicalType": "date"}]}"#),
            "invalid-union a.avsc:3:31 keep one",
        ),
        (
            field(r#"{"name": "a", "type": "int", "default": null}"#),
            "invalid-default a.avsc:3:41 write a whole number in the type's range, or make",
        ),
        (
            field(r#"{"name": "a", "type": {"type": "string", "logicalType": "uuid"}, "default": ""}"#),
            "unusable-default a.avsc:3:77 give a valid default",
        ),
        (
            field(r#"{"name": "a", "type": {"type": "int", "logicalType": "timestamp-millis"}}"#),
            "ignored-logical-type a.avsc:3:54 `timestamp-millis` annotates a long",
        ),
        (
            std::fs::read_to_string("../cases/misplaced-logical-type/schema.avsc").unwrap(),
            "misplaced-attribute a.avsc:9:7 it belongs inside the type",
        ),
        (deep, "limit-exceeded a.avsc:1:1 flatten it"),
        (field(r#"{"name": "a", "type": "R", "default": {}}"#), "limit-exceeded a.avsc:3:39 let it end"),
        (event(r#""topc": "t", "key": ["id"]"#, ID), "invalid-event a.avsc:2:13 did you mean `topic`?"),
        (event(r#""topic": "../t", "key": ["id"]"#, ID), "invalid-event a.avsc:2:22 a topic's name has"),
        (record(r#""x-events": {}, "#, ID), "invalid-event a.avsc:2:1 did you mean `x-event`?"),
        (event(r#""topic": "t""#, ID), "invalid-key a.avsc:2:12 name the field"),
        (event(r#""topic": "t", "key": ["Id"]"#, ID), "invalid-key a.avsc:2:35 did you mean `id`?"),
        (event(KEYED, r#"{"name": "id", "type": ["null", "string"]}"#), "invalid-key a.avsc:2:35 make it required"),
        (event(KEYED, r#"{"name": "id", "type": "double"}"#), "invalid-key a.avsc:2:35 use a string or an integer"),
        (
            event(KEYED, &format!(r#"{ID}, {{"name": "a", "type": "string", "x-pii": true}}"#)),
            "invalid-pii a.avsc:2:12 name the field that identifies",
        ),
        (field(r#"{"name": "a", "type": "long", "x-pii": true}"#), "invalid-pii a.avsc:3:10 make it a plain string"),
        (
            field(r#"{"name": "a", "type": {"type": "string", "x-pii": true}}"#),
            "invalid-pii a.avsc:3:42 write `x-pii` on a field",
        ),
    ];
    let beside = [
        ("b.avsc", field(ID), "conflicting-definition b.avsc:1:28 keep one definition"),
        (
            "b.avsc",
            event(KEYED, r#"{"name": "id", "type": "long"}"#).replace(r#""R""#, r#""S""#),
            "key-mismatch b.avsc:2:35 give the keys the same types",
        ),
        ("b.avsc", version_two(r#""topic": "u", "key": ["id"]"#, ID), "invalid-version b.avsc:2:22 keep the topic"),
        (
            "b.avsc",
            version_two(r#""topic": "t", "key": ["di"]"#, &ID.replace("id", "di")),
            "invalid-version b.avsc:2:35 keep the key",
        ),
        ("b.avdl", "record S {\n  int a\n}".to_owned(), "syntax b.avdl:3:1 write `;` before this"),
        ("b.avdl", "record S {\n  strng? a;\n}".to_owned(), "unknown-type b.avdl:2:3 did you mean `string`?"),
        ("b.avdl", r#"import idl "gone.avdl";"#.to_owned(), "unreadable b.avdl:1:12 give a path"),
        (
            "eventsmith.toml",
            "[rust]\nderive = []".to_owned(),
            "invalid-config eventsmith.toml:2:1 did you mean `derives`?",
        ),
        (
            "eventsmith.toml",
            "[rust]\nderives = ['Eq)] fn x']".to_owned(),
            "invalid-config eventsmith.toml:2:12 write one path",
        ),
        (
            "eventsmith.toml",
            "compatibility = 'backwards'".to_owned(),
            "invalid-config eventsmith.toml:1:17 did you mean `backward`?",
        ),
        (
            "eventsmith.toml",
            "[events.r]\ncompatibility = 'none'".to_owned(),
            "invalid-config eventsmith.toml:1:9 did you mean `R`?",
        ),
        ("eventsmith.lock", r#"{"format": 2}"#.to_owned(), "invalid-lock eventsmith.lock:1:12 upgrade eventsmith"),
    ];
    let sound = event(KEYED, &format!(r#"{ID}, {{"name": "n", "type": "int"}}"#));
    let alone = alone.iter().map(|(text, expected)| (run(&[("a.avsc", text.as_bytes())]), *expected));
    let beside = beside
        .iter()
        .map(|(name, text, expected)| (run(&[("a.avsc", sound.as_bytes()), (name, text.as_bytes())]), *expected));
    let not_text = (run(&[("a.avsc", b"\"caf\xe9\"")]), "unreadable a.avsc:1:5 save it as UTF-8");

    let (mut covered, mut wrong) = (BTreeSet::new(), Vec::new());
    for ((code, problems), expected) in alone.chain(beside).chain([not_text]) {
        let name = expected.split(' ').next().unwrap();
        let is_warning = ["unusable-default", "ignored-logical-type", "misplaced-attribute"].contains(&name);
        if !(problems.len() == 1 && problems[0].starts_with(expected) && code.is_some() == is_warning) {
            wrong.push(format!("expected {expected}, found {problems:?}"));
        }
        covered.insert(name);
    }
    assert_eq!(wrong, [""; 0]);
    assert_eq!(covered, Code::ALL.iter().map(|code| code.name()).collect());
}

#[test]
fn a_misplaced_logical_type_leaves_a_plain_long() {
    let (code, _) = run(&[("a.avsc", &std::fs::read("../cases/misplaced-logical-type/schema.avsc").unwrap())]);
    assert!(code.unwrap().contains("pub sealed_at: i64,"));
}

#[test]
fn all_problems_come_in_one_run() {
    let first = event(
        r#""topic": "t", "key": ["gone"]"#,
        r#"{"name": "a", "type": "Nope"}, {"name": "b", "type": "int", "default": "1"}"#,
    );
    let (_, problems) = run(&[("a.avsc", first.as_bytes()), ("b.avsc", b"{"), ("eventsmith.toml", b"oops = 1")]);
    let codes: Vec<&str> = problems.iter().filter_map(|problem| problem.split(' ').next()).collect();
    assert_eq!(codes, ["invalid-config", "invalid-key", "unknown-type", "invalid-default", "syntax"]);
}

#[test]
fn the_code_does_not_depend_on_how_the_files_are_named_ordered_or_saved() {
    let read =
        |name: &str| std::fs::read_to_string(format!("../cases/union-cross-file-reference/{name}.avsc")).unwrap();
    let [event, pallet, timber] = ["a_event", "b_pallet", "c_timber"].map(read);
    let (clean, _) = run(&[("a.avsc", event.as_bytes()), ("b.avsc", pallet.as_bytes()), ("c.avsc", timber.as_bytes())]);
    let from_windows = format!("\u{feff}/* Événement */\n{event}\n\n// the end").replace('\n', "\r\n");
    let files = [
        ("z é.AVSC", from_windows.as_bytes()),
        ("m.avsc", pallet.as_bytes()),
        ("a.avsc", timber.as_bytes()),
        ("copy.avsc", timber.as_bytes()),
    ];
    let others: [(&str, &[u8]); 2] = [("README.md", b"{"), ("._a.avsc", b"\0\xff")];
    assert!(clean.is_some());
    assert_eq!(run(&[&files[..], &others].concat()), (clean, Vec::new()));
}

#[test]
fn docs_become_rustdoc_and_stay_text() {
    let (code, _) = run(&[("a.avsc", record(r#""doc": "A <b> and `a<b>`\n\n    x\n```\n[y]", "#, "").as_bytes())]);
    let code = code.unwrap();
    let docs: Vec<&str> = code.lines().map(str::trim).filter(|line| line.starts_with("///")).take(5).collect();
    assert_eq!(docs, [r"/// A \<b\> and `a<b>`", "///", "/// x", r"/// \`\`\`", r"/// \[y\]"]);
}
