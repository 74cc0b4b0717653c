//! What `tests/fuzz` asks of the envelopes, with no server.

use aws_sdk_sqs::types::{Message as Received, MessageAttributeValue};
use serde_json::json;

use super::detail;
use super::envelope::{self, Envelope, OVERHEAD};
use crate::Message;

/// Panics unless `message` comes back as it was sent, through SQS and through EventBridge. It is then
/// read as though another program had sent its headers as attributes, and its payload as the body.
pub fn check_aws(message: &Message) {
    let sent = Envelope::new(message, true);
    assert!(sent.size() <= message.size() / 3 * 4 + OVERHEAD && sent.attributes.len() <= 10);
    assert!(!sent.body.is_empty() && sent.body.chars().all(envelope::is_allowed));
    assert!(receive(&sent.body, sent.attributes.iter().map(|(name, value)| (*name, value.as_str()))) == *message);

    let detail = detail::wrap("topic", message).body;
    assert!(detail.chars().all(envelope::is_allowed));
    let event = json!({ "id": "1", "source": "s", "detail-type": "t", "time": "now" }).to_string();
    assert!(receive(&format!(r#"{{"detail":{detail},{}"#, &event[1..]), std::iter::empty()) == *message);

    let attributes = message.headers.iter().filter_map(|(name, value)| Some((name, str::from_utf8(value?).ok()?)));
    receive(&String::from_utf8_lossy(message.payload.as_deref().unwrap_or_default()), attributes);
}

fn receive<'a>(body: &str, attributes: impl Iterator<Item = (&'a str, &'a str)>) -> Message {
    let received = attributes.fold(Received::builder().body(body), |received, (name, text)| {
        let value = MessageAttributeValue::builder().data_type("String").string_value(text).build();
        received.message_attributes(name, value.expect("it has a type"))
    });
    envelope::open(received.build()).message
}
