//! The batches of the three services: their entries, AWS's limits on them, and failing in part.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::request::Request;

const MEMBER: &str = "PublishBatchRequestEntries.member.";

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub id: String,
    /// An entry that deletes or hides has none.
    pub body: Option<String>,
    /// On EventBridge, the source and the type.
    pub attributes: BTreeMap<String, String>,
    pub group: Option<String>,
    pub deduplication_id: Option<String>,
}

pub fn entries(request: &Request) -> Vec<Entry> {
    if request.is_form() {
        let fields = request.fields();
        let entry = |number: usize| {
            let field = |name: &str| fields.get(&format!("{MEMBER}{number}.{name}")).cloned();
            let attribute = |place: usize| {
                let part = |name: &str| field(&format!("MessageAttributes.entry.{place}.{name}"));
                part("Name").map(|name| (name, part("Value.StringValue").unwrap_or_default()))
            };
            Some(Entry {
                id: field("Id")?,
                body: field("Message"),
                attributes: (1..).map_while(attribute).collect(),
                group: field("MessageGroupId"),
                deduplication_id: field("MessageDeduplicationId"),
            })
        };
        return (1..).map_while(entry).collect();
    }
    let arguments: Value = serde_json::from_str(&request.body).unwrap();
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let entry = |entry: &Value| {
        let attributes = entry["MessageAttributes"].as_object().into_iter().flatten();
        let attributes =
            attributes.map(|(name, value)| (name.clone(), text(&value["StringValue"]).unwrap_or_default()));
        let labels = ["Source", "DetailType"].into_iter().filter_map(|name| Some((name.into(), text(&entry[name])?)));
        Entry {
            id: text(&entry["Id"]).unwrap_or_default(),
            body: text(&entry["MessageBody"]).or(text(&entry["Detail"])),
            attributes: attributes.chain(labels).collect(),
            group: text(&entry["MessageGroupId"]),
            deduplication_id: text(&entry["MessageDeduplicationId"]),
        }
    };
    arguments["Entries"].as_array().into_iter().flatten().map(entry).collect()
}

/// The first of AWS's documented limits that the batch is over.
pub fn breach(action: &str, entries: &[Entry]) -> Option<String> {
    let texts = || entries.iter().flat_map(|entry| entry.body.iter().chain(entry.attributes.values()));
    let names = || entries.iter().flat_map(|entry| entry.attributes.keys());
    let ids = || entries.iter().flat_map(|entry| entry.group.iter().chain(&entry.deduplication_id));
    let size = texts().map(String::len).chain(names().map(|name| name.len() + "String".len())).sum::<usize>();
    let largest = match action {
        "PublishBatch" => 262_144,
        "PutEvents" => 999_999,
        _ => 1_048_576,
    };
    let is_barred = |letter: char| (letter < ' ' && !"\t\n\r".contains(letter)) || "\u{fffe}\u{ffff}".contains(letter);
    let is_name = |name: &String| name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
    let is_id = |id: &String| (1..=128).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
    let has_long_type =
        |entry: &Entry| entry.attributes.get("DetailType").is_some_and(|name| name.chars().count() > 128);
    let limits = [
        (entries.len() > 10, "more than 10 entries"),
        (size > largest, "too many bytes"),
        (entries.iter().any(|entry| entry.attributes.len() > 10), "more than 10 attributes"),
        (texts().any(String::is_empty), "an empty body or attribute"),
        (texts().any(|text| text.contains(is_barred)), "a character that SQS refuses"),
        (!names().all(is_name), "an attribute's name that is not allowed"),
        (!ids().all(is_id), "a group or a deduplication id that is not allowed"),
        (entries.iter().any(has_long_type), "a detail type of more than 128 characters"),
    ];
    limits.into_iter().find(|(is_over, _)| *is_over).map(|(_, what)| format!("{action} with {what}"))
}

pub fn drop_first(request: &mut Request) {
    request.body = if request.is_form() {
        let renumbered = request.fields().into_iter().filter_map(|(name, value)| {
            let Some((number, rest)) = name.strip_prefix(MEMBER).and_then(|name| name.split_once('.')) else {
                return Some((name, value));
            };
            let number = number.parse::<usize>().unwrap() - 1;
            (number > 0).then(|| (format!("{MEMBER}{number}.{rest}"), value))
        });
        form_urlencoded::Serializer::new(String::new()).extend_pairs(renumbered).finish()
    } else {
        let mut arguments: Value = serde_json::from_str(&request.body).unwrap();
        arguments["Entries"].as_array_mut().unwrap().remove(0);
        arguments.to_string()
    };
}

pub fn answer_failing_first(action: &str, entries: &[Entry], code: &str, is_senders_fault: bool) -> String {
    let (first, rest) = (&entries[0].id, entries[1..].iter().map(|entry| &entry.id));
    match action {
        "PublishBatch" => format!(
            "<PublishBatchResponse><PublishBatchResult><Successful>{}</Successful><Failed><member><Id>{first}</Id>\
             <Code>{code}</Code><SenderFault>{is_senders_fault}</SenderFault></member></Failed></PublishBatchResult>\
             </PublishBatchResponse>",
            String::from_iter(rest.map(|id| format!("<member><Id>{id}</Id></member>")))
        ),
        "PutEvents" => {
            let results = [json!({ "ErrorCode": code })].into_iter().chain(rest.map(|_| json!({ "EventId": "e" })));
            json!({ "FailedEntryCount": 1, "Entries": Vec::from_iter(results) }).to_string()
        }
        _ => json!({
            "Successful": Vec::from_iter(rest.map(|id| json!({ "Id": id }))),
            "Failed": [{ "Id": first, "Code": code, "SenderFault": is_senders_fault }],
        })
        .to_string(),
    }
}
