//! What `tests/fuzz` asks of the wire format, with no server.

use super::wire::{self, MOST_OVERHEAD};
use crate::Message;
use crate::message::Packer;

/// Panics unless `message` comes back as it was sent, and within `max_payload` if it fits that. It is
/// then read as though another program had sent its headers and its payload.
pub fn check_nats(message: &Message, max_payload: usize) {
    let ((headers, payload), packer) = (wire::encode(message, max_payload), &mut Packer::default());
    let lines = wire::lines(Some(&headers));
    let size =
        lines.iter().map(|(name, value)| name.len() + value.len() + ": \r\n".len()).sum::<usize>() + payload.len();
    assert!(size <= max_payload.max(message.size() + MOST_OVERHEAD));
    assert!(lines.iter().all(|(_, value)| !value.contains(&b'\n') && value.trim_ascii() == *value));
    assert!(wire::decode(lines, &payload, packer) == *message);

    let foreign = message.headers.iter().map(|(name, value)| (name, value.unwrap_or_default())).collect();
    let read = wire::decode(foreign, message.payload.as_deref().unwrap_or_default(), packer);
    assert!(read.size() <= 8 * message.size());
}
