//! Counts how deeply JSON is nested, which serde_json does not do in the parts that it skips.

/// The most that serde_json reads.
pub(crate) const MAX_DEPTH: u64 = 127;
const ONES: u64 = 0x0101_0101_0101_0101;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Nesting {
    depth: u64,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    /// Takes the next bytes, and says whether the depth has stayed within the limit.
    pub(crate) fn feed(&mut self, bytes: &[u8]) -> bool {
        let (words, rest) = bytes.as_chunks();
        words
            .iter()
            .all(|word| self.word(*word) || word.iter().all(|&byte| self.byte(byte)))
            && rest.iter().all(|&byte| self.byte(byte))
    }

    fn byte(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'"' => self.in_string = !self.in_string,
            b'\\' => self.escaped = self.in_string,
            b'{' | b'[' if !self.in_string => self.depth += 1,
            b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.depth <= MAX_DEPTH
    }

    /// Takes eight bytes at once, unless an escape or a bound on the depth makes their order matter.
    fn word(&mut self, bytes: [u8; 8]) -> bool {
        let word = u64::from_le_bytes(bytes);
        // Multiplying by `ONES` leaves in each byte the sum of those up to it.
        let quotes = (matches(word, b'"') + u64::from(self.in_string)).wrapping_mul(ONES);
        // Brackets differ from braces in one bit.
        let count =
            |brace| (matches(word | (ONES * 0x20), brace) & !quotes).wrapping_mul(ONES) >> 56;
        let (opened, closed) = (count(b'{'), count(b'}'));
        let plain = !self.escaped && matches(word, b'\\') == 0;
        let taken = plain && closed <= self.depth && self.depth + opened <= MAX_DEPTH;
        if taken {
            self.depth = self.depth + opened - closed;
            self.in_string = (quotes >> 56) & 1 == 1;
        }
        taken
    }
}

/// 1 in each byte of `word` that equals `byte`, and 0 in the others.
fn matches(word: u64, byte: u8) -> u64 {
    let (difference, low) = (word ^ (ONES * u64::from(byte)), ONES * 0x7f);
    !(((difference & low) + low) | difference) >> 7 & ONES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_count_as_their_bytes_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = b"{{[[}]\"\\ az;=\x02\xfb";
        for _ in 0..20_000 {
            let bytes: Vec<_> = (0..random.usize(..40))
                .map(|_| alphabet[random.usize(..alphabet.len())])
                .collect();
            let mut fast = Nesting {
                depth: random.u64(..=MAX_DEPTH),
                ..Nesting::default()
            };
            let mut slow = fast;
            assert_eq!(fast.feed(&bytes), bytes.iter().all(|&byte| slow.byte(byte)));
            assert_eq!(fast, slow);
        }
    }
}
