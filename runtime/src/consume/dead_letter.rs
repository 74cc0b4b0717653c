//! A dead letter: the message as it came, with headers that say what happened.

use chrono::{SecondsFormat, Utc};

use super::HandlerError;
use super::context::Envelope;
use crate::Message;

/// What producers leave free in a message, so that the largest can still be dead-lettered.
pub(crate) const DEAD_LETTER_ROOM: usize = 8 << 10;

const PREFIX: &str = "eventsmith-dlq-";

/// The most bytes in one of our headers. Three can be this long, and the rest are short.
const LONGEST_VALUE: usize = 2 << 10;

pub(super) fn topic(topic: &str) -> String {
    format!("{topic}.DLQ")
}

pub(super) fn message(envelope: &Envelope, attempts: u32, error: &HandlerError) -> Message {
    let (mut letter, origin) = (envelope.delivery.message.clone(), envelope.delivery.origin);
    letter.headers.retain(|name| !name.starts_with(PREFIX));
    let facts = [
        ("id", envelope.id().into_owned()),
        ("group", envelope.group.to_string()),
        ("topic", envelope.topic.to_owned()),
        ("partition", origin.partition.to_string()),
        ("offset", origin.offset.to_string()),
        ("attempts", attempts.to_string()),
        ("time", Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true)),
        ("error", error.to_string()),
    ];
    for (name, value) in facts {
        let end = (0..=LONGEST_VALUE).rfind(|&end| value.is_char_boundary(end)).unwrap_or(0);
        letter.headers.push(&format!("{PREFIX}{name}"), &value[..end]);
    }
    letter
}
