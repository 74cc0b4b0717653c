//! A Kafka client's properties file. It is read or refused, and no client is made.
#![no_main]

use std::sync::LazyLock;

use eventsmith::transports::KafkaConfig;

static FILE: LazyLock<tempfile::NamedTempFile> = LazyLock::new(|| tempfile::NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    std::fs::write(FILE.path(), input).unwrap();
    _ = KafkaConfig::new().properties(FILE.path());
});
