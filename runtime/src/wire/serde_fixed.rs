//! Serde for byte arrays of any length, which serde itself only has up to 32.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Writes the bytes as a sequence.
pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    bytes.serialize(serializer)
}

/// Reads a sequence of exactly `N` bytes.
pub fn deserialize<'de, D: Deserializer<'de>, const N: usize>(deserializer: D) -> Result<[u8; N], D::Error> {
    Vec::deserialize(deserializer)?
        .try_into()
        .map_err(|bytes: Vec<u8>| D::Error::invalid_length(bytes.len(), &format!("{N} bytes").as_str()))
}
