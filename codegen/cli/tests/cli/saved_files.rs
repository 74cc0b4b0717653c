//! Schemas, settings and the lock, as people and their editors save them.

use serde_json::json;

use crate::{Folder, event, optional};

const IDL: &str =
    "namespace shop;\n/**\n * Un café.\n *\n * Deux.\n */\nrecord Cup {\n  /** One\n  two */ string size = \"S\";\n}\n";
const SETTINGS: &str = "compatibility = 'full'\n[rust]\nviews = false\n[topics.orders]\npartitions = 3\n";
const DOCUMENT: &str = "{\n\"title\": \"Paid\",\n\"description\": \"Payé.\",\n\"x-event\": {\"topic\": \"orders\", \"key\": \"id\"},\n\
                        \"properties\": {\"id\": {\"type\": \"string\"}},\n\"required\": [\"id\"]\n}\n";

fn placed() -> String {
    format!("{:#}\n", event("Placed", json!([optional("note")])))
}

fn from_windows(comment: &str, text: &str) -> String {
    format!("\u{feff}{comment} Été\n\n{text}\n\n{comment} the end").replace('\n', "\r\n")
}

/// A folder with one sound schema, and `name`.
fn beside_a_schema(name: &str, content: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.write("schemas/placed.avsc", placed());
    std::fs::write(folder.path("schemas").join(name), content).unwrap();
    folder
}

#[test]
fn saved_on_windows_in_any_case_and_place_they_give_the_same_results() {
    let clean = Folder::new();
    clean.write("schemas/a.avsc", placed()).write("schemas/b.avdl", IDL).write("schemas/c.json", DOCUMENT);
    clean.write("schemas/eventsmith.toml", SETTINGS).run("lock").ok();
    let code = clean.run("generate --out -").ok().text().to_owned();

    let saved = Folder::new();
    for (name, text) in [("mes événements/a b.JSON", placed().as_str()), ("b é.AVDL", IDL), ("c.JSONC", DOCUMENT)] {
        saved.write(&format!("schemas/{name}"), from_windows("//", text));
    }
    saved.write("schemas/Eventsmith.TOML", from_windows("#", SETTINGS));
    saved.write("schemas/EVENTSMITH.LOCK", from_windows("//", &clean.read("schemas/eventsmith.lock")));
    saved.write("events.rs", format!("\u{feff}{code}").replace('\n', "\r\n"));

    saved.run("check").ok();
    saved.run("generate --check --out events.rs").ok();
    assert!(saved.run("lock").ok().stderr.contains("already up to date"));
    assert_eq!(saved.run("asyncapi").ok().text(), clean.run("asyncapi").ok().text());
}

#[test]
fn a_saved_lock_counts_on_the_base_branch_too() {
    let folder = beside_a_schema("notes.txt", "");
    folder.run("lock").ok();
    let lock = from_windows("//", &folder.read("schemas/eventsmith.lock"));
    folder.remove("schemas/eventsmith.lock").write("schemas/eventsmith.LOCK", lock);
    let identity = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false";
    for arguments in ["init", "add .", &format!("{identity} commit -m base")] {
        let git = std::process::Command::new("git").args(arguments.split(' ')).current_dir(folder.path("")).output();
        assert!(git.unwrap().status.success());
    }
    folder.remove("schemas/eventsmith.LOCK").write("schemas/placed.avsc", event("Placed", json!([])));
    folder.run("check --against HEAD").fails(1, "field-removed");
}

#[test]
fn a_saved_file_that_is_not_utf_8_is_named_with_its_first_wrong_byte() {
    let utf_16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    for (name, text) in [
        ("a.avsc", placed().as_str()),
        ("a.avdl", IDL),
        ("a.json", DOCUMENT),
        ("eventsmith.toml", SETTINGS),
        ("eventsmith.lock", "{}"),
    ] {
        for bytes in [utf_16(text), utf_16(&format!("\u{feff}{text}"))] {
            beside_a_schema(name, bytes).run("lock").fails(2, &format!("{name}: it is not UTF-8"));
        }
    }
    beside_a_schema("eventsmith.toml", b"\xef\xbb\xbfstrict = true\n# caf\xe9\n")
        .run("lock")
        .fails(2, "eventsmith.toml:2:6");
}

#[test]
fn a_saved_mistake_is_named_with_a_suggestion() {
    let idl = |members: &str| format!("@x-event({{{members}}}) record Cup {{ string id; }}");
    let mistakes = [
        ("eventsmith.toml", "strict = true\nstrict = false".to_owned(), "the key `strict` appears twice"),
        ("eventsmith.toml", "[topics.orders]\n[topics.orders]".to_owned(), "the key `orders` appears twice"),
        ("eventsmith.lock", r#"{"format": 1, "format": 1}"#.to_owned(), "the key `format` appears twice"),
        ("placed.avsc", placed().replace(r#""topic""#, r#""key": "id", "topic""#), "the key `key` appears twice"),
        ("a.json", DOCUMENT.replace(r#""title""#, r#""required": [], "title""#), "the key `required` appears twice"),
        ("a.avdl", idl(r#""topic": "a", "topic": "b", "key": "id""#), "the key `topic` appears twice"),
        ("eventsmith.toml", "compatability = 'full'".to_owned(), "did you mean `compatibility`?"),
        ("eventsmith.toml", "[topics.orders]\npartitons = 3".to_owned(), "did you mean `partitions`?"),
        ("eventsmith.toml", "[services.a]\nconsumes = 'order'".to_owned(), "did you mean `orders`?"),
        ("placed.avsc", placed().replace("topic", "topik"), "did you mean `topic`?"),
        ("a.json", DOCUMENT.replace(r#""key""#, r#""keys""#), "did you mean `key`?"),
        ("a.avdl", idl(r#""Topic": "a", "key": "id""#), "did you mean `topic`?"),
        ("placed.avsc", placed().replace("x-event", "x-evnt"), "did you mean `x-event`?"),
        ("a.json", DOCUMENT.replace("x-event", "X_Event"), "did you mean `x-event`?"),
        ("a.json", DOCUMENT.replace(r#""string""#, r#""string", "x_pii": true"#), "did you mean `x-pii`?"),
    ];
    for (name, text, saying) in mistakes {
        beside_a_schema(name, text).run("lock").fails(2, saying);
    }
}

#[test]
fn a_saved_schema_that_is_broken_is_never_passed_over() {
    let broken = [
        ("a.avsc", ""),
        ("a.json", r#"{"$defs": {"A": {"type": "string"},}}"#),
        ("a.json", r#"{"title": "Size", "enum": ["S",]}"#),
        ("a.json", r#"{"oneOf": [{"type": "string"} {"type": "null"}]}"#),
        ("a.json", r#"{"title": "A", "type": "objekt", "properties": {"a": {"type": "strng"}}}"#),
        ("a.json", "{\"properties\": {\"a\": {\"type\": \"string\"}}}\n}\n"),
        ("a.json", r#"{"type": "record", "name": "A", "fields": [],}"#),
        ("a.json", r#"{"type": "record", "name": "A", "fields": [{"name": "a", "type": "strng"}]}"#),
        ("a.schema.json", "{"),
        ("a.SCHEMA.JSON", ""),
    ];
    for (name, text) in broken {
        beside_a_schema(name, text).run("lock").fails(2, name);
    }
}

#[test]
fn saved_files_that_are_not_schemas_are_passed_over() {
    let expected = beside_a_schema("README.md", "{");
    let (code, api) = (expected.run("generate --out -").ok().stdout, expected.run("asyncapi").ok().stdout);
    let others: [(&str, &[u8]); 9] = [
        ("placed.avsc~", b"{"),
        ("#placed.avsc#", b"{"),
        ("._placed.avsc", b"\0\x05\xff"),
        ("Thumbs.db", b"\xd0\xcf"),
        ("album.json", br#"{"type": "record", "name": "Blue", "title": "Blue"}"#),
        ("list.json", br#"[{"id": "1"}, {"type": "enum"}]"#),
        ("draft.json", br#"{"id": "1", "note": }"#),
        ("events.json", b"\xef\xbb\xbf\r\n{\"properties\": 1}\r\n\r\n{\"properties\": 2}\r\n"),
        ("asyncapi.json", &api),
    ];
    for (name, bytes) in others {
        assert!(beside_a_schema(name, bytes).run("generate --out -").ok().stdout == code, "{name}");
    }
}

#[cfg(unix)]
#[test]
fn a_schema_may_come_down_a_pipe() {
    let folder = Folder::new();
    for schema in [event("Order", json!([])), json!({"title": "Order", "type": "object"})] {
        let piped = folder.pipe("schema /dev/stdin", schema.to_string()).ok();
        assert_eq!(piped.text(), folder.write("order.json", schema).run("schema order.json").ok().text());
    }
}

/// There are enough of them to be read, and lowered, on several threads.
#[test]
fn many_files_give_the_code_that_each_gives_alone_and_every_mistake() {
    let folder = Folder::new();
    let record = |number: usize| {
        let fields = json!([{"name": "either", "type": ["int", "string"], "doc": "Opens {\n} closes"}]);
        json!({"type": "record", "name": format!("area{number:03}.Order"), "fields": fields})
    };
    (0..200).for_each(|number| _ = folder.write(&format!("schemas/{}.avsc", number * 7 % 200), record(number)));
    let one = folder.run("generate schemas/0.avsc --out -").ok();
    let (header, module) = one.text().split_once('\n').unwrap();
    let modules: String = (0..200).map(|number| module.replace("area000", &format!("area{number:03}"))).collect();
    assert!(folder.run("generate --out -").ok().text() == format!("{header}\n{modules}"));
    assert!(module.contains(
        "    pub struct Order {\n        /// Opens {\n        /// } closes\n        pub either: OrderEither,\n    }\n\n"
    ));

    let mistakes = folder.write("schemas/17.avsc", "{").write("schemas/183.avsc", "[").run("generate --out -").stderr;
    assert!(mistakes.contains("17.avsc") && mistakes.contains("183.avsc") && mistakes.matches("error[").count() == 2);
}
