//! The little-endian building blocks of messages.

/// The kinds of an encoded value.
pub(crate) mod kind {
    pub const MISSING: u8 = 0;
    pub const NULL: u8 = 1;
    pub const BOOL: u8 = 2;
    pub const INT: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const TEXT: u8 = 5;
    pub const JSON: u8 = 6;
    pub const TIME: u8 = 7;
    pub const BYTES: u8 = 8;
    pub const LIST: u8 = 9;
    pub const TABLE: u8 = 10;
    pub const END: u8 = 11;
}

/// The codes of effects.
pub(crate) mod effect {
    pub const RECORD: u8 = 1;
    pub const TIMER: u8 = 2;
    pub const EMIT: u8 = 3;
    pub const REJECT: u8 = 4;
    pub const VALUE: u8 = 5;
    pub const TIMERS: u8 = 6;
    pub const COUNT: u8 = 7;
}

/// The flags of an item of metadata.
pub(crate) const LOCAL: u8 = 1;
pub(crate) const NULL_VALUE: u8 = 2;

/// The bytes of a batch's header.
pub(crate) const HEADER: usize = 32;

#[inline]
fn array<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    let mut array = [0; N];
    array.copy_from_slice(&bytes[at..at + N]);
    array
}

#[inline]
pub(crate) fn u32_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(array(bytes, at))
}

#[inline]
pub(crate) fn usize_at(bytes: &[u8], at: usize) -> usize {
    u32_at(bytes, at) as usize
}

#[inline]
pub(crate) fn i64_at(bytes: &[u8], at: usize) -> i64 {
    i64::from_le_bytes(array(bytes, at))
}

/// A batch without its header, which is kept apart because the cursor in it changes.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a>(pub &'a [u8]);

impl<'a> Batch<'a> {
    #[inline]
    pub fn bytes(self, offset: usize, len: usize) -> &'a [u8] {
        // An empty span may have the offset 0.
        &self.0[offset.saturating_sub(HEADER)..][..len]
    }

    /// Follows the offset and count at `bytes[at..]`.
    #[inline]
    pub fn array(self, bytes: &[u8], at: usize, stride: usize) -> &'a [u8] {
        self.bytes(usize_at(bytes, at), usize_at(bytes, at + 4) * stride)
    }

    #[inline]
    pub fn span(self, bytes: &[u8], at: usize) -> &'a [u8] {
        self.array(bytes, at, 1)
    }
}

#[inline]
pub(crate) fn take<'a>(rest: &mut &'a [u8], len: usize) -> &'a [u8] {
    let (taken, left) = rest.split_at(len);
    *rest = left;
    taken
}

#[inline]
pub(crate) fn take_str<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let len = usize_at(take(rest, 4), 0);
    take(rest, len)
}

/// Appends the parts of a message. The calls stay out of line, which keeps modules small.
pub(crate) trait Put {
    fn put_u8(&mut self, n: u8) -> &mut Self;
    fn put_u32(&mut self, n: u32) -> &mut Self;
    fn put_i64(&mut self, n: i64) -> &mut Self;
    fn put(&mut self, bytes: &[u8]) -> &mut Self;
    fn put_str(&mut self, bytes: &[u8]) -> &mut Self {
        self.put_u32(bytes.len() as u32).put(bytes)
    }
}

impl Put for Vec<u8> {
    #[inline(never)]
    fn put_u8(&mut self, n: u8) -> &mut Self {
        self.push(n);
        self
    }

    #[inline(never)]
    fn put_u32(&mut self, n: u32) -> &mut Self {
        self.extend_from_slice(&n.to_le_bytes());
        self
    }

    #[inline(never)]
    fn put_i64(&mut self, n: i64) -> &mut Self {
        self.extend_from_slice(&n.to_le_bytes());
        self
    }

    #[inline(never)]
    fn put(&mut self, bytes: &[u8]) -> &mut Self {
        self.extend_from_slice(bytes);
        self
    }
}
