//! `schema`, `encode` and `decode`.

use apache_avro::types::Value as Avro;
use serde_json::{Value, json};

use crate::{Folder, checkout};

#[test]
fn schema_resolves_references_from_includes_or_neighbours() {
    let folder = Folder::new();
    let canonical = folder.run("schema cases/union-cross-file-reference/b_pallet.avsc --canonical").ok();
    let expected = r#"{"name":"depot.Pallet","type":"record","fields":[{"name":"wood","type":{"name":"depot.Timber","type":"enum","symbols":["PINE","OAK"]}}]}"#;
    assert_eq!(canonical.text().trim_end(), expected);

    folder.write("a/one.avsc", r#"["null", "depot.Pallet"]"#).write("b/broken.avsc", "{").write("int.avsc", r#""int""#);
    folder.run("schema a/one.avsc").fails(2, "error[unknown-type]");
    folder.run("schema a/one.avsc --format json").fails(2, r#""code": "unknown-type""#);
    let resolved: Value = serde_json::from_slice(
        &folder.run("schema a/one.avsc --include b --include cases/union-cross-file-reference").ok().stdout,
    )
    .unwrap();
    assert_eq!(resolved[1]["fields"][0]["type"]["symbols"], json!(["PINE", "OAK"]));
    assert_eq!(folder.run("schema int.avsc --fingerprint").ok().text(), "7275d51a3f395c8f\n");
    assert!(
        folder
            .run("schema cases/named-enum-reused/schema.avsc --type Zone --canonical")
            .ok()
            .text()
            .starts_with(r#"{"name":"depot.Zone""#)
    );
    folder.run("schema gone.avsc").fails(2, "cannot read gone.avsc");
}

#[test]
fn a_union_takes_a_plain_value_unless_that_is_ambiguous() {
    let folder = Folder::new();
    let both_ways = |schema: &str, json: &str, hex: &str| {
        assert_eq!(folder.pipe(&format!("encode --schema {schema} --hex"), json).ok().text(), hex);
        assert_eq!(folder.pipe(&format!("decode --schema {schema} --hex"), hex).ok().text(), json);
    };
    both_ways("cases/null-last-union/schema.avsc", "{\"grams\":5}\n{\"grams\":null}\n", "000a\n02\n");
    let either = "cases/union-string-or-bytes/schema.avsc";
    both_ways(either, "{\"content\":{\"string\":\"ok\"}}\n{\"content\":{\"bytes\":\"ok\"}}\n", "02046f6b\n00046f6b\n");
    folder.pipe(&format!("encode --schema {either}"), r#"{"content": "ok"}"#).fails(2, "could be bytes or string");

    // A map whose one key is a branch's name must not be taken for the wrapper.
    folder.write("map.avsc", r#"["int", {"type": "map", "values": "int"}]"#).write("null.avsc", r#""null""#);
    both_ways(
        "map.avsc",
        "{\"map\":{\"int\":1}}\n{\"other\":1}\n1\n",
        "020206696e740200\n02020a6f746865720200\n0002\n",
    );
    both_ways("null.avsc", "null\nnull\n", "\n\n");
}

#[test]
fn logical_types_are_written_as_people_write_them() {
    let folder = Folder::new();
    let schema = checkout().join("schemas/orders/OrderCreated.avsc");
    let order = |price: &str, at: &str| {
        format!(r#"{{"order_id":"o","customer_id":"c","items":[{{"sku":"s","unit_price":{price}}}],"placed_at":{at}}}"#)
    };
    let encode =
        |line: String| folder.pipe(&format!("encode --schema {}", schema.display()), format!("\u{feff}\r\n{line}\r\n"));
    let datum = encode(order("12.5", r#""2025-01-31T10:30:00.250+01:00""#)).ok().stdout;
    assert_eq!(encode(order(r#""12.500""#, "1738315800250")).ok().stdout, datum);
    let decoded = folder.pipe(&format!("decode --schema {}", schema.display()), datum).ok();
    let expected = r#"{"order_id":"o","customer_id":"c","items":[{"sku":"s","unit_price":"12.50","quantity":1}],"placed_at":"2025-01-31T09:30:00.250Z","coupon":null}"#;
    assert_eq!(decoded.text().trim_end(), expected);

    encode(order("12.505", "0")).fails(2, "line 2: column 68: at `items[0].unit_price`: expected decimal(12,2)");
    encode(order("1", r#""2025-01-31T09:30:00""#)).fails(2, "an instant with its zone");
    encode(order("1", "0").replace("sku", "SKU")).fails(2, "did you mean `sku`?");
}

#[test]
fn decode_resolves_a_writers_schema() {
    let decode = |case: &str, hex: &str| {
        Folder::new().pipe(&format!("decode --schema cases/{case}/v2.avsc --writer cases/{case}/v1.avsc --hex"), hex)
    };
    assert_eq!(decode("field-order-differs", "02 41 02 42").ok().text(), "{\"destination\":\"B\",\"origin\":\"A\"}\n");
    assert_eq!(decode("date-with-default", "00").ok().text(), "{\"site\":\"\",\"due\":\"1971-01-01\"}\n");
    decode("timestamp-unit-change", "02").fails(2, "was written as timestamp-millis");
}

#[test]
fn decode_reads_streams_frames_and_container_files() {
    let folder = Folder::new();
    let text = r#"{"type":"record","name":"Note","fields":[{"name":"text","type":"string"}]}"#;
    folder.write("note.avsc", text).write("int.avsc", r#""int""#);
    let schema = apache_avro::Schema::parse_str(text).unwrap();
    // Enough to cross the command's buffer, and one that is larger than it.
    let notes: Vec<String> =
        (0..3000).map(|number| "n".repeat(if number == 1500 { 300_000 } else { 1 + number % 90 })).collect();
    let expected: String = notes.iter().map(|note| format!("{{\"text\":\"{note}\"}}\n")).collect();
    let values = || notes.iter().map(|note| Avro::Record(vec![("text".into(), note.as_str().into())]));
    let writer = apache_avro::writer::datum::GenericDatumWriter::builder(&schema).build().unwrap();
    let framed = |frame: &[u8]| {
        values().flat_map(|value| [frame, &writer.write_value_to_vec(value).unwrap()].concat()).collect::<Vec<u8>>()
    };
    let single_object = [&[0xc3, 0x01], &schema.fingerprint::<apache_avro::rabin::Rabin>().bytes[..]].concat();
    let mut container = apache_avro::Writer::with_codec(&schema, Vec::new(), apache_avro::Codec::Snappy).unwrap();
    container.extend(values()).unwrap();
    let container = container.into_inner().unwrap();

    for input in [framed(&[]), framed(&single_object), framed(&[0, 0, 0, 0, 7]), container.clone()] {
        assert!(folder.pipe("decode --schema note.avsc", &input).ok().text() == expected);
        assert_eq!(folder.pipe("decode --schema note.avsc", &input[..input.len() - 1]).status, 2);
    }
    assert!(folder.pipe("decode", container).ok().text() == expected);
    folder
        .pipe("decode --schema int.avsc --hex", hex::encode([single_object, vec![0]].concat()))
        .fails(2, "give that schema as --writer");
    folder
        .pipe("decode --schema note.avsc --hex", "00\n8094ebdc03")
        .fails(2, "line 2: cannot decode `text` of Note at byte 0");
}
