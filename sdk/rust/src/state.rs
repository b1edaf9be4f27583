use std::borrow::Borrow;
use std::marker::PhantomData;

use crate::context::{KEY, SPAN};
use crate::error::join;
use crate::wire::{effect, Put};
use crate::{Context, Decode, Encode, Encoder, Value};

/// A value that each key has, and that Brume keeps.
///
/// `State<Value>` holds any kind; use [`value`](State::value) and [`set_value`](State::set_value) with it.
pub struct State<T>(pub(crate) usize, pub(crate) PhantomData<fn() -> T>);

/// The state that a run of the current key's records has made, starting from none. Read it with [`State::of`].
#[derive(Clone, Copy)]
pub struct Part<'c>(pub(crate) &'c [u8]);

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for State<T> {}

impl<T> State<T> {
    /// The current key's value, if it has one.
    ///
    /// # Panics
    /// If what is stored is not a `T`. To change a type, raise the state version.
    #[inline]
    pub fn get(self, ctx: &Context) -> Option<T>
    where
        T: for<'a> Decode<'a>,
    {
        match self.value(ctx) {
            Value::Missing => None,
            value => Some(decode_stored(value, &ctx.declared.values[self.0])),
        }
    }

    /// A part's value, if it has one.
    pub fn of(self, ctx: &Context, part: Part) -> Option<T>
    where
        T: for<'a> Decode<'a>,
    {
        match self.value_of(ctx, part) {
            Value::Missing => None,
            value => Some(decode_stored(value, &ctx.declared.values[self.0])),
        }
    }

    /// Stores the current key's value. Storing an equal one costs no write.
    #[inline]
    pub fn set(self, ctx: &mut Context, value: impl Borrow<T>)
    where
        T: Encode,
    {
        self.set_value(ctx, value.borrow())
    }

    /// What is stored, of whatever kind, without copying it.
    #[inline]
    pub fn value<'c>(self, ctx: &'c Context) -> Value<'c> {
        Value::read(ctx.stored(self.0))
    }

    /// Like [`value`](State::value), for a part.
    pub fn value_of<'c>(self, ctx: &'c Context, part: Part) -> Value<'c> {
        Value::read(ctx.batch.span(part.0, KEY + SPAN * self.0))
    }

    /// Stores a value of any type, such as a `&str` in a `State<String>`. A missing one clears it.
    #[inline]
    pub fn set_value(self, ctx: &mut Context, value: impl Encode) {
        ctx.work.value.clear();
        value.encode(Encoder(&mut ctx.work.value));
        ctx.store(self.0);
    }

    /// Removes the current key's value.
    pub fn clear(self, ctx: &mut Context) {
        self.set_value(ctx, Value::Missing)
    }
}

#[inline]
pub(crate) fn decode_stored<'a, T: Decode<'a>>(value: Value<'a>, name: &str) -> T {
    value.to().unwrap_or_else(|| misfit(name, value.noun(), T::NOUN))
}

#[cold]
fn misfit(name: &str, found: &str, wanted: &str) -> ! {
    let advice = "; raise the state version and convert it in upgrade";
    panic!("{}", join(&["the state \"", name, "\" holds ", found, ", not ", wanted, advice]))
}

/// The values that were set during this call.
#[derive(Default)]
pub(crate) struct Changes {
    /// For each value of each key, 1 + a place in `list`, or 0 if it is unchanged.
    places: Vec<u32>,
    width: usize,
    list: Vec<Change>,
    bytes: Vec<u8>,
}

struct Change {
    key: usize,
    index: usize,
    at: usize,
    len: usize,
    room: usize,
}

impl Changes {
    pub fn reset(&mut self, keys: usize, width: usize) {
        self.width = width;
        self.places.clear();
        self.places.resize(keys * width, 0);
        self.list.clear();
        self.bytes.clear();
    }

    #[inline]
    pub fn get(&self, key: usize, index: usize) -> Option<&[u8]> {
        let place = self.places[key * self.width + index].checked_sub(1)?;
        let change = &self.list[place as usize];
        Some(&self.bytes[change.at..][..change.len])
    }

    /// Overwrites the last change where it can, so that memory follows the keys and not the records.
    pub fn set(&mut self, key: usize, index: usize, value: &[u8]) {
        let place = &mut self.places[key * self.width + index];
        if *place == 0 {
            self.list.push(Change { key, index, at: 0, len: 0, room: 0 });
            *place = self.list.len() as u32;
        }
        let change = &mut self.list[*place as usize - 1];
        if value.len() > change.room {
            (change.at, change.room) = (self.bytes.len(), value.len().max(2 * change.room));
            self.bytes.resize(change.at + change.room, 0);
        }
        change.len = value.len();
        self.bytes[change.at..][..change.len].copy_from_slice(value);
    }

    pub fn report(&self, reply: &mut Vec<u8>) {
        for change in &self.list {
            reply.put_u8(effect::VALUE).put_u32(change.key as u32).put_u32(change.index as u32);
            reply.put_str(&self.bytes[change.at..][..change.len]);
        }
    }
}
