//! UTF-8 validation, tuned for the short ASCII strings that fill events.

use super::Fault;

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn validate(bytes: &[u8]) -> Result<&str, Fault> {
    if is_short_ascii(bytes) {
        // SAFETY: ASCII is valid UTF-8.
        return Ok(unsafe { std::str::from_utf8_unchecked(bytes) });
    }
    validate_any(bytes)
}

#[inline(never)]
fn validate_any(bytes: &[u8]) -> Result<&str, Fault> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| Fault::InvalidUtf8)
}

/// Looks at the first and the last `N` bytes, which overlap and so cover up to `2 * N`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn ends_are_ascii<const N: usize>(bytes: &[u8]) -> bool {
    match (bytes.first_chunk::<N>(), bytes.last_chunk::<N>()) {
        (Some(first), Some(last)) => (0..N).fold(0, |bits, index| bits | first[index] | last[index]) < 0x80,
        _ => false,
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn is_short_ascii(bytes: &[u8]) -> bool {
    match bytes.len() {
        8..=16 => ends_are_ascii::<8>(bytes),
        17..=32 => ends_are_ascii::<16>(bytes),
        33..=64 => ends_are_ascii::<32>(bytes),
        4..=7 => ends_are_ascii::<4>(bytes),
        1..=3 => (bytes[0] | bytes[bytes.len() / 2] | bytes[bytes.len() - 1]) < 0x80,
        length => length == 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_byte_is_found_at_every_position_of_every_length() {
        for length in 0..=80 {
            let mut bytes = vec![b'a'; length];
            assert_eq!(validate(&bytes).map(str::len), Ok(length));
            for position in 0..length {
                bytes[position] = 0x80;
                assert_eq!(validate(&bytes), Err(Fault::InvalidUtf8), "{position} of {length}");
                bytes[position] = b'a';
            }
        }
        assert_eq!(validate("crème".as_bytes()), Ok("crème"));
    }
}
