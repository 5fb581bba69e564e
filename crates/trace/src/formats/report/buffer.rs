//! The bytes of a logged buffer. Most of an encryptor's report is these, so they take one pass.

/// Reads the inside of a JSON string. Both sandboxes write a byte as the Latin-1 character, and CAPE spells
/// the unprintable ones `\xNN`.
pub(super) fn decode(mut spelled: &[u8], from_cape: bool) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(spelled.len());
    loop {
        let (byte, length) = match *spelled {
            [] => return bytes,
            [b'\\', b'u', _, _, high, low, ..] => (hex(high, low), 6),
            [b'\\', b'\\', b'x', high, low, ..]
                if from_cape && high.is_ascii_hexdigit() && low.is_ascii_hexdigit() =>
            {
                (hex(high, low), 5)
            }
            [b'\\', letter, ..] => (escaped(letter), 2),
            // A character in UTF-8, of which the lowest eight bits are wanted.
            [0xe0..=0xff, high, low, ..] => (high << 6 | low & 0x3f, 3),
            [high @ 0xc0..=0xdf, low, ..] => (high << 6 | low & 0x3f, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        spelled = &spelled[length..];
    }
}

fn hex(high: u8, low: u8) -> u8 {
    // Letters of either case have bit 6 set, and count from 1 in their lowest four.
    let digit = |digit: u8| (digit & 0xf) + 9 * (digit >> 6);
    digit(high) << 4 | digit(low)
}

fn escaped(letter: u8) -> u8 {
    match letter {
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'f' => 0x0c,
        b'r' => b'\r',
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn every_byte_comes_back_in_every_spelling() {
        let bytes: Vec<u8> = (0..=u8::MAX).collect();
        let spelled = |spell: fn(u8) -> String| bytes.iter().copied().map(spell).collect::<String>();
        let quoted = serde_json::to_string(&spelled(|byte| char::from(byte).into())).unwrap();
        for text in [
            &quoted[1..quoted.len() - 1],
            &spelled(|byte| format!(r"\u{byte:04X}")),
            &spelled(|byte| format!(r"\\x{byte:02x}")),
        ] {
            assert_eq!(decode(text.as_bytes(), true), bytes, "{text}");
        }
        assert_eq!(decode(br"\\x41", false), br"\x41");
    }
}
