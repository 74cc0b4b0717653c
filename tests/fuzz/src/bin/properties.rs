//! A Kafka client's properties file. It is read and translated, or refused.
#![no_main]

// The `kafka` feature would bring librdkafka, which does not configure under the sanitizer's flags.
#[path = "../../../../runtime/src/transports/kafka/jvm.rs"]
mod jvm;
#[path = "../../../../runtime/src/transports/kafka/properties.rs"]
mod properties;

use std::sync::LazyLock;

static FILE: LazyLock<tempfile::NamedTempFile> = LazyLock::new(|| tempfile::NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    std::fs::write(FILE.path(), input).unwrap();
    _ = properties::read(FILE.path()).and_then(jvm::translate);
});
