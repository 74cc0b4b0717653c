//! Seeded edits to a schema, of every kind that resolution has a rule for.

use fastrand::Rng;
use serde_json::{Value, json};

/// `schema` after one to three edits. The result may not be a valid schema.
pub fn edited(schema: &Value, random: &mut Rng) -> Value {
    let mut schema = schema.clone();
    for _ in 0..random.usize(1..4) {
        let mut places = Vec::new();
        find(&schema, String::new(), &mut places);
        let place = random.choice(places).unwrap();
        edit(schema.pointer_mut(&place).unwrap(), random);
    }
    schema
}

/// The JSON pointers of every type in `schema`. Records are listed often, as they are edited most.
fn find(schema: &Value, pointer: String, places: &mut Vec<String>) {
    let fields = schema["fields"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, field)| (format!("/fields/{index}/type"), &field["type"]));
    let branches =
        schema.as_array().into_iter().flatten().enumerate().map(|(index, branch)| (format!("/{index}"), branch));
    let contents = ["items", "values"].into_iter().filter_map(|key| Some((format!("/{key}"), schema.get(key)?)));
    fields.chain(branches).chain(contents).for_each(|(step, inner)| find(inner, format!("{pointer}{step}"), places));
    places.extend(std::iter::repeat_n(pointer, if schema["type"] == "record" { 6 } else { 1 }));
}

fn primitive(random: &mut Rng) -> Value {
    json!(random.choice(["int", "long", "float", "double", "string", "boolean", "null"]))
}

fn edit(schema: &mut Value, random: &mut Rng) {
    let fresh = format!("n{}", random.u16(..));
    let list_edit = |list: &mut Vec<Value>, new: Value, random: &mut Rng| match random.u8(..3) {
        0 if list.len() > 1 => drop(list.remove(random.usize(..list.len()))),
        1 => random.shuffle(list),
        _ => list.insert(random.usize(..=list.len()), new),
    };
    if let Some(Value::Array(fields)) = schema.get_mut("fields") {
        let additions = [
            json!({"name": fresh, "type": "long"}),
            json!({"name": fresh, "type": ["null", "string"], "default": null}),
            json!({"name": fresh, "type": {"type": "map", "values": {"type": "array", "items": "int"}}, "default": {"k": [1, 2]}}),
        ];
        let index = random.usize(..fields.len());
        match random.u8(..8) {
            0 => fields[index]["aliases"] = json!([std::mem::replace(&mut fields[index]["name"], json!(fresh))]),
            1 => fields[index]["name"] = json!(if fields[index]["name"] == "total" { "sum" } else { &fresh }),
            _ => list_edit(fields, random.choice(additions).unwrap(), random),
        }
    } else if let Some(Value::Array(symbols)) = schema.get_mut("symbols") {
        list_edit(symbols, json!(fresh), random);
    } else if let Value::Array(branches) = schema {
        list_edit(branches, primitive(random), random);
    } else {
        *schema = match random.u8(..4) {
            0 => json!(["null", schema]),
            1 => json!([schema, primitive(random)]),
            _ => primitive(random),
        };
    }
}
