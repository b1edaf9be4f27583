use std::borrow::Borrow;
use std::marker::PhantomData;

use crate::host::Collection;
use crate::state::decode_stored;
use crate::wire::take_str;
use crate::{Context, Decode, Encode, Encoder, Time, Value};

/// An ordered map that each key has. It stays with Brume, and only the entries that are used cross.
///
/// Reading an entry that is not a `K` and a `V` panics. To change a type, raise the state version.
pub struct Map<K, V>(pub(crate) usize, pub(crate) PhantomData<fn() -> (K, V)>);

impl<K, V> Clone for Map<K, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, V> Copy for Map<K, V> {}

impl<K: OwnedKey, V: Encode + for<'a> Decode<'a>> Map<K, V> {
    /// Reads an entry.
    pub fn get<Q: MapKey + ?Sized>(self, ctx: &mut Context, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let found = self.at(ctx, key).get(&ctx.work.entry, &mut ctx.work.value)?;
        Some(decode_stored(Value::read(found), &ctx.declared.collections[self.0]))
    }

    /// Writes an entry.
    pub fn insert<Q: MapKey + ?Sized>(self, ctx: &mut Context, key: &Q, value: impl Borrow<V>)
    where
        K: Borrow<Q>,
    {
        ctx.work.value.clear();
        value.borrow().encode(Encoder(&mut ctx.work.value));
        self.at(ctx, key).put(&ctx.work.entry, &ctx.work.value)
    }

    /// Removes an entry, if it is there.
    pub fn remove<Q: MapKey + ?Sized>(self, ctx: &mut Context, key: &Q)
    where
        K: Borrow<Q>,
    {
        self.at(ctx, key).delete(&ctx.work.entry)
    }

    /// Walks the entries in the order of their keys. The map may be changed on the way.
    pub fn iter<'c>(self, ctx: &Context<'c>) -> Entries<'c, K, V> {
        Entries {
            collection: self.of(ctx),
            name: &ctx.declared.collections[self.0],
            from: Vec::new(),
            found: Vec::new(),
            reverse: false,
            done: false,
            entry: PhantomData,
        }
    }

    /// Walks the entries at or after `start`.
    pub fn iter_from<'c, Q: MapKey + ?Sized>(self, ctx: &Context<'c>, start: &Q) -> Entries<'c, K, V>
    where
        K: Borrow<Q>,
    {
        let mut entries = self.iter(ctx);
        start.write(&mut entries.from);
        entries
    }

    /// Walks backwards from the last entry.
    pub fn iter_back<'c>(self, ctx: &Context<'c>) -> Entries<'c, K, V> {
        Entries { reverse: true, ..self.iter(ctx) }
    }

    /// Walks backwards over the entries before `end`.
    pub fn iter_before<'c, Q: MapKey + ?Sized>(self, ctx: &Context<'c>, end: &Q) -> Entries<'c, K, V>
    where
        K: Borrow<Q>,
    {
        let entries = self.iter_from(ctx, end);
        Entries { reverse: true, done: entries.from.is_empty(), ..entries }
    }

    fn of(self, ctx: &Context) -> Collection {
        Collection { key: ctx.key as u32, index: self.0 as u32 }
    }

    /// Leaves the entry's key in the context's scratch memory.
    fn at<Q: MapKey + ?Sized>(self, ctx: &mut Context, key: &Q) -> Collection {
        ctx.work.entry.clear();
        key.write(&mut ctx.work.entry);
        self.of(ctx)
    }
}

/// A walk over a [`Map`].
pub struct Entries<'c, K, V> {
    collection: Collection,
    name: &'c str,
    from: Vec<u8>,
    found: Vec<u8>,
    reverse: bool,
    done: bool,
    entry: PhantomData<fn() -> (K, V)>,
}

impl<K: OwnedKey, V: for<'a> Decode<'a>> Iterator for Entries<'_, K, V> {
    type Item = (K, V);

    fn next(&mut self) -> Option<(K, V)> {
        if self.done {
            return None;
        }
        let mut found = self.collection.scan(&self.from, self.reverse, &mut self.found)?;
        let key = take_str(&mut found);
        self.from.clear();
        self.from.extend_from_slice(key);
        if self.reverse {
            // To the host, an empty key would mean the end again.
            self.done = key.is_empty();
        } else {
            self.from.push(0);
        }
        let Some(key) = K::read(key) else { panic!("the map \"{}\" holds a key of another type", self.name) };
        Some((key, decode_stored(Value::read(found), self.name)))
    }
}

/// A type that can look up an entry.
pub trait MapKey {
    /// Appends at most 1,024 bytes that sort as the keys do.
    fn write(&self, out: &mut Vec<u8>);
}

/// A type that can be a map's key.
pub trait OwnedKey: MapKey + Sized {
    /// Undoes [`MapKey::write`].
    fn read(bytes: &[u8]) -> Option<Self>;
}

/// A key of one length, which can therefore come first in a pair such as `(Time, i64)`.
pub trait FixedKey: OwnedKey {
    /// Its length in bytes.
    const LEN: usize;
}

macro_rules! keys_of_bytes {
    ($($type:ty),*) => {$(
        impl MapKey for $type {
            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(self.as_ref())
            }
        }
    )*};
}

keys_of_bytes!(str, String, [u8], Vec<u8>);

impl OwnedKey for String {
    fn read(bytes: &[u8]) -> Option<Self> {
        std::str::from_utf8(bytes).ok().map(String::from)
    }
}

impl OwnedKey for Vec<u8> {
    fn read(bytes: &[u8]) -> Option<Self> {
        Some(bytes.into())
    }
}

/// Big-endian with the sign flipped, so that negative numbers come first.
impl MapKey for i64 {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self ^ i64::MIN).to_be_bytes())
    }
}

impl OwnedKey for i64 {
    fn read(bytes: &[u8]) -> Option<Self> {
        Some(i64::from_be_bytes(bytes.try_into().ok()?) ^ i64::MIN)
    }
}

impl FixedKey for i64 {
    const LEN: usize = 8;
}

impl MapKey for Time {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out)
    }
}

impl OwnedKey for Time {
    fn read(bytes: &[u8]) -> Option<Self> {
        i64::read(bytes).map(Time)
    }
}

impl FixedKey for Time {
    const LEN: usize = 8;
}

impl<A: FixedKey, B: MapKey> MapKey for (A, B) {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
        self.1.write(out);
    }
}

impl<A: FixedKey, B: OwnedKey> OwnedKey for (A, B) {
    fn read(bytes: &[u8]) -> Option<Self> {
        let (a, b) = bytes.split_at_checked(A::LEN)?;
        Some((A::read(a)?, B::read(b)?))
    }
}
