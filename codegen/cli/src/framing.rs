//! What may stand before a datum.

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Framing {
    /// Nothing
    Bare,
    /// C3 01 and the schema's fingerprint
    SingleObject,
    /// 00 and a schema registry's id, which is not looked up
    Confluent,
}

impl Framing {
    /// What `bytes` could start with, the likelier first. A fingerprint that matches is proof; a
    /// zero byte is not, since many datums start with one.
    pub fn candidates(bytes: &[u8], fingerprint: u64) -> &'static [Self] {
        match bytes {
            _ if Self::SingleObject.strip(bytes, fingerprint).is_ok() => &[Self::SingleObject],
            [0xc3, 0x01, _, _, _, _, _, _, _, _, ..] => &[Self::Bare, Self::SingleObject],
            [0, _, _, _, _, ..] => &[Self::Bare, Self::Confluent],
            _ => &[Self::Bare],
        }
    }

    pub fn length(self) -> usize {
        match self {
            Self::Bare => 0,
            Self::SingleObject => 10,
            Self::Confluent => 5,
        }
    }

    /// The bytes after the frame, which must be that of a schema with `fingerprint`.
    pub fn strip(self, bytes: &[u8], fingerprint: u64) -> Result<&[u8], String> {
        let (frame, rest) = bytes.split_at_checked(self.length()).ok_or("the data ends inside a message's frame")?;
        match (self, frame) {
            (Self::Bare, _) | (Self::Confluent, [0, ..]) => Ok(rest),
            (Self::SingleObject, [0xc3, 0x01, written @ ..]) if written == fingerprint.to_le_bytes() => Ok(rest),
            (Self::SingleObject, [0xc3, 0x01, written @ ..]) => {
                let written = hex::encode(written.iter().rev().copied().collect::<Vec<u8>>());
                Err(format!(
                    "the message was written with the schema {written}, not {fingerprint:016x}; give that schema as --writer"
                ))
            }
            _ => Err("a message does not start with its frame".to_owned()),
        }
    }
}
