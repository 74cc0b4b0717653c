//! Sets the margins and the blank lines of source, by the brackets that end and start its lines.

use crate::rust::Rust;

/// How an item starts.
const OPENINGS: [&str; 7] = ["///", "#[", "pub ", "impl", "fn ", "async fn ", "const _"];

/// Adds the items in `source` to those in `text`, `depth` levels in.
pub(super) fn lay_out(text: &mut String, source: &Rust, mut depth: usize) {
    let (mut after_item, mut after_opening) = (!text.is_empty(), false);
    // No literal spans two lines, or starts or ends with a bracket.
    for line in source.as_str().split('\n').map(str::trim_ascii_start) {
        let (Some(first), Some(last)) = (line.bytes().next(), line.bytes().next_back()) else { continue };
        let closes = matches!(first, b'}' | b')' | b']') || line == "{";
        depth -= usize::from(closes);
        if closes && after_opening {
            text.pop();
        } else {
            if after_item && OPENINGS.iter().any(|opening| line.starts_with(opening)) {
                text.push('\n');
            }
            push_margin(text, depth);
        }
        text.push_str(line);
        text.push('\n');
        let is_code = first != b'/';
        after_item = is_code && matches!(last, b'}' | b';');
        after_opening = (is_code && matches!(last, b'{' | b'(' | b'[')) || line == "where";
        depth += usize::from(after_opening);
    }
}

pub(super) fn push_margin(text: &mut String, depth: usize) {
    const BLANKS: &str = "                                                                                ";
    text.push_str(&BLANKS[..BLANKS.len().min(4 * depth)]);
}
