//! A key, a payload, and each header's name and value, with the byte 0xff between them. A part that is
//! only 0xfe is absent. NATS and AWS must carry that message exactly, and read it from anyone.
#![no_main]

use eventsmith::transports::{check_aws, check_nats};
use eventsmith::{Headers, Message};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.split(|byte| *byte == 0xff).map(|part| Some(part).filter(|part| *part != [0xfe]));
    let [key, payload] = [(); 2].map(|()| parts.next().flatten().map(|part| part.to_vec().into()));
    let mut headers = Headers::default();
    while let Some(Some(name)) = parts.next() {
        headers.push_nullable(&String::from_utf8_lossy(name), parts.next().flatten());
    }
    let message = Message { key, payload, headers };
    // The smaller limit sends most messages in an envelope.
    [1 << 20, 400].into_iter().for_each(|max_payload| check_nats(&message, max_payload));
    check_aws(&message);
});
