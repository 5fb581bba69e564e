//! Finds where JSON's tokens lie, 64 bytes at a time, after Langdale and Lemire's simdjson.

use pulp::Arch;

use super::compare::{BLOCK, Compare, Narrow};

/// A bit for each byte of a block, lowest first.
#[derive(Clone, Copy)]
pub(super) struct Block {
    /// Everything but white space, commas and the insides of strings. A string is its two quotes.
    pub(super) tokens: u64,
    /// The tokens that open or close an array or object.
    pub(super) brackets: u64,
}

impl Block {
    /// What ends a number or a word such as `true`.
    #[inline(always)]
    pub(super) fn stops(self) -> u64 {
        !self.tokens | self.brackets
    }
}

/// What one block has to tell the next.
#[derive(Clone, Copy, Default)]
pub(super) struct Indexer {
    /// All ones inside a string.
    in_string: u64,
    /// One after a backslash that escapes.
    escaping: u64,
}

impl Indexer {
    /// Describes each of `bytes` in `blocks`.
    pub(super) fn index(&mut self, bytes: &[[u8; BLOCK]], blocks: &mut Vec<Block>) {
        match Arch::new() {
            #[cfg(target_arch = "x86_64")]
            Arch::V4(simd) => simd.vectorize(
                #[inline(always)]
                || self.index_with(simd, bytes, blocks),
            ),
            #[cfg(target_arch = "x86_64")]
            Arch::V3(simd) => simd.vectorize(
                #[inline(always)]
                || self.index_with(simd, bytes, blocks),
            ),
            _ => self.index_with(Narrow, bytes, blocks),
        }
    }

    #[inline(always)]
    fn index_with(&mut self, simd: impl Compare, bytes: &[[u8; BLOCK]], blocks: &mut Vec<Block>) {
        // A copy stays in registers.
        let mut state = *self;
        for bytes in bytes {
            let quotes = simd.equal(bytes, b'"', 0) & !state.escaped(simd.equal(bytes, b'\\', 0));
            // A running parity of the quotes is 1 from each opening quote up to its closing one.
            let parity = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ (bits << shift));
            let strings = parity ^ state.in_string;
            state.in_string = (strings >> 63).wrapping_neg();
            // Square brackets are one bit away from curly ones.
            let brackets = simd.equal(bytes, b'{', b'{' ^ b'[') | simd.equal(bytes, b'}', b'}' ^ b']');
            let gaps = simd.at_most(bytes, b' ') | simd.equal(bytes, b',', 0);
            blocks.push(Block { tokens: quotes | !(strings | gaps), brackets: brackets & !strings });
        }
        *self = state;
    }

    /// The bytes that follow a backslash which is not itself escaped.
    #[inline(always)]
    fn escaped(&mut self, backslashes: u64) -> u64 {
        const ODD: u64 = 0xaaaa_aaaa_aaaa_aaaa;
        // A borrow runs along each row of backslashes. It leaves every other one set, counting from the
        // row's first, and the byte after the row too if the row's length is odd.
        let rows = backslashes & !self.escaping;
        let alternate = (rows << 1 | ODD).wrapping_sub(rows) ^ ODD;
        let escaped = alternate ^ (backslashes | self.escaping);
        self.escaping = (alternate & backslashes) >> 63;
        escaped
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn tokens_are_those_of_a_byte_by_byte_reading(
            bytes in prop::collection::vec(prop::sample::select(&br#"\\\"[}, a"#[..]), 4 * BLOCK),
        ) {
            let mut blocks = Vec::new();
            Indexer::default().index(bytes.as_chunks().0, &mut blocks);
            let (mut in_string, mut escaped) = (false, false);
            for (at, &byte) in bytes.iter().enumerate() {
                let is_quote = byte == b'"' && !escaped;
                let is_token = is_quote || !in_string && !matches!(byte, b' ' | b',');
                prop_assert_eq!(blocks[at / BLOCK].tokens >> (at % BLOCK) & 1 == 1, is_token, "at {}", at);
                (in_string, escaped) = (in_string != is_quote, byte == b'\\' && !escaped);
            }
        }
    }
}
