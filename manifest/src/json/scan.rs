//! Finds where values end in JSON that is known to be valid, without reading them.
//!
//! On invalid JSON the positions mean nothing, but they stay within the text.

use wide::u8x16;

#[inline(always)]
pub(crate) fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\n' | b'\r' | b'\t') = bytes.get(at) {
        at += 1;
    }
    at
}

/// The start of what follows the comma or colon that comes next.
#[inline(always)]
pub(crate) fn after_separator(bytes: &[u8], at: usize) -> usize {
    skip_space(bytes, skip_space(bytes, at) + 1)
}

/// The position after the value that starts at `start`.
pub(crate) fn value_end(bytes: &[u8], start: usize) -> usize {
    match bytes.get(start) {
        Some(b'"') => string_end(bytes, start).0,
        Some(b'{' | b'[') => container_end(bytes, start),
        Some(_) => literal_end(bytes, start),
        None => bytes.len(),
    }
}

/// The position after the string that opens at `start`, and whether it holds an escape.
#[inline]
pub(crate) fn string_end(bytes: &[u8], start: usize) -> (usize, bool) {
    let mut at = start + 1;
    let mut escaped = false;
    while at < bytes.len() {
        let lanes = load(bytes, at);
        let stops = find(lanes, b'"') | find(lanes, b'\\');
        if stops == 0 {
            at += 16;
            continue;
        }
        at += stops.trailing_zeros() as usize;
        if bytes[at] == b'"' {
            return (at + 1, escaped);
        }
        escaped = true;
        at += 2;
    }
    (bytes.len(), escaped)
}

/// The position after the number, boolean or null that starts at `start`.
pub(crate) fn literal_end(bytes: &[u8], start: usize) -> usize {
    let length = bytes[start..].iter().position(|b| matches!(b, b',' | b']' | b'}' | 0..=b' '));
    length.map_or(bytes.len(), |length| start + length)
}

/// The position after the object or array that opens at `start`.
pub(crate) fn container_end(bytes: &[u8], start: usize) -> usize {
    Container::default().end(&bytes[start.min(bytes.len())..]).map_or(bytes.len(), |length| start + length)
}

/// A search for the end of an object or array, which can go on when more of it has arrived.
#[derive(Clone, Copy, Default)]
pub(crate) struct Container {
    at: usize,
    depth: u32,
    in_string: u32,
    first_is_escaped: u32,
}

impl Container {
    /// The length of the container that `bytes` start with, if they hold all of it.
    #[inline(always)]
    pub(crate) fn end(&mut self, bytes: &[u8]) -> Option<usize> {
        while self.at + 32 <= bytes.len() {
            if let Some(end) = self.step(bytes) {
                return Some(end);
            }
        }
        // On a copy, since the last step must be taken again when it is whole.
        { *self }.step(bytes)
    }

    /// Takes 32 bytes, a bit for each.
    #[inline(always)]
    fn step(&mut self, bytes: &[u8]) -> Option<usize> {
        let at = self.at;
        self.at += 32;
        let (low, high) = (load(bytes, at), load(bytes, at + 16));
        let mask = |low, high, byte| find(low, byte) | find(high, byte) << 16;

        let mut escaped = std::mem::take(&mut self.first_is_escaped);
        let mut backslashes = mask(low, high, b'\\') & !escaped;
        while backslashes != 0 {
            let bit = backslashes & backslashes.wrapping_neg();
            escaped |= bit << 1;
            self.first_is_escaped = bit >> 31;
            backslashes &= !(bit | bit << 1);
        }
        let quotes = mask(low, high, b'"') & !escaped;
        let quoted =
            [1, 2, 4, 8, 16].iter().fold(quotes, |bits, shift| bits ^ bits << shift) ^ self.in_string;
        self.in_string = 0u32.wrapping_sub(quoted >> 31);

        // A square bracket differs from its curly one in this bit alone.
        let (low, high) = (low | u8x16::splat(0x20), high | u8x16::splat(0x20));
        let opens = mask(low, high, b'{') & !quoted;
        let closes = mask(low, high, b'}') & !quoted;
        if closes.count_ones() < self.depth {
            self.depth = self.depth + opens.count_ones() - closes.count_ones();
            return None;
        }
        let mut brackets = opens | closes;
        while brackets != 0 {
            let offset = brackets.trailing_zeros();
            brackets &= brackets - 1;
            if opens >> offset & 1 == 1 {
                self.depth += 1;
            } else if self.depth <= 1 {
                return Some(at + offset as usize + 1);
            } else {
                self.depth -= 1;
            }
        }
        None
    }
}

/// The position of the first byte that a JSON string must escape.
#[inline(always)]
pub(crate) fn first_to_escape(bytes: &[u8]) -> Option<usize> {
    (0..bytes.len()).step_by(16).find_map(|at| {
        let lanes = load(bytes, at);
        let stops = find(lanes, b'"') | find(lanes, b'\\') | find(lanes & u8x16::splat(0xe0), 0);
        (stops != 0).then(|| at + stops.trailing_zeros() as usize)
    })
}

/// Sixteen bytes from `at`, padded with spaces.
#[inline(always)]
fn load(bytes: &[u8], at: usize) -> u8x16 {
    let rest = bytes.get(at..).unwrap_or_default();
    u8x16::from_array(rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [b' '; 16];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    }))
}

#[inline(always)]
fn find(lanes: u8x16, byte: u8) -> u32 {
    lanes.simd_eq(u8x16::splat(byte)).to_bitmask()
}
