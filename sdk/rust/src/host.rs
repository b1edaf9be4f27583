//! Safe wrappers of the host's imports.

use crate::wire::{i64_at, kind};
use crate::{Time, Value};

macro_rules! imports {
    ($(fn $name:ident($($arg:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        #[cfg(target_arch = "wasm32")]
        mod import {
            #[link(wasm_import_module = "brume")]
            extern "C" {
                $(pub fn $name($($arg: $type),*) $(-> $result)?;)*
            }
        }

        // These let editors, clippy and unit tests build an actor natively.
        #[cfg(not(target_arch = "wasm32"))]
        mod import {
            $(pub unsafe fn $name($(_: $type),*) $(-> $result)? {
                panic!("{} works only in a module that Brume runs", stringify!($name))
            })*
        }
    };
}

imports! {
    fn get(key: u32, map: u32, entry: *const u8, len: usize, out: *mut u8, cap: usize) -> i32;
    fn put(key: u32, map: u32, entry: *const u8, len: usize, value: *const u8, value_len: usize);
    fn delete(key: u32, map: u32, entry: *const u8, len: usize);
    fn scan(key: u32, map: u32, from: *const u8, len: usize, reverse: u32, out: *mut u8, cap: usize) -> i32;
    fn parse(what: u32, text: *const u8, len: usize, out: *mut u8, cap: usize) -> i32;
    fn zone_offset(name: *const u8, len: usize, time: i64) -> i32;
    fn log(level: u32, text: *const u8, len: usize);
}

// SAFETY, for every call below: the host reads and writes only within the slices
// that it is given, and keeps no pointer.

/// Runs an import that has an `out`, a second time if the result did not fit.
fn fetch(out: &mut Vec<u8>, import: impl Fn(*mut u8, usize) -> i32) -> Option<&[u8]> {
    out.clear();
    out.reserve(64);
    loop {
        let len = usize::try_from(import(out.as_mut_ptr(), out.capacity())).ok()?;
        if len <= out.capacity() {
            // SAFETY: the host has written that many bytes.
            unsafe { out.set_len(len) };
            return Some(out);
        }
        out.reserve(len);
    }
}

/// One key's collection.
#[derive(Clone, Copy)]
pub(crate) struct Collection {
    pub key: u32,
    pub index: u32,
}

impl Collection {
    pub fn get<'a>(self, entry: &[u8], out: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        fetch(out, |out, cap| unsafe {
            import::get(self.key, self.index, entry.as_ptr(), entry.len(), out, cap)
        })
    }

    pub fn put(self, entry: &[u8], value: &[u8]) {
        let Collection { key, index } = self;
        unsafe { import::put(key, index, entry.as_ptr(), entry.len(), value.as_ptr(), value.len()) }
    }

    pub fn delete(self, entry: &[u8]) {
        unsafe { import::delete(self.key, self.index, entry.as_ptr(), entry.len()) }
    }

    pub fn scan<'a>(self, from: &[u8], reverse: bool, out: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        let Collection { key, index } = self;
        fetch(out, |out, cap| unsafe {
            import::scan(key, index, from.as_ptr(), from.len(), reverse.into(), out, cap)
        })
    }
}

pub(crate) enum As {
    Number,
    Duration,
    Time,
    Json,
}

/// Reads text as an int, a float or a time. It gives a missing value if it can't.
#[inline(never)]
pub(crate) fn parse_word(what: As, text: &[u8]) -> Value<'static> {
    let mut out = [kind::MISSING; 9];
    unsafe { import::parse(what as u32, text.as_ptr(), text.len(), out.as_mut_ptr(), out.len()) };
    match (out[0], i64_at(&out, 1)) {
        (kind::INT, n) => Value::Int(n),
        (kind::FLOAT, bits) => Value::Float(f64::from_bits(bits as u64)),
        (kind::TIME, nanos) => Value::Time(Time(nanos)),
        _ => Value::Missing,
    }
}

/// JSON that [`parse_json`] has read.
pub struct Parsed(Vec<u8>);

impl Parsed {
    /// The value, with its arrays as lists and its objects as tables.
    pub fn value(&self) -> Value<'_> {
        Value::read(&self.0)
    }
}

/// Has the host read JSON, such as a payload or a [`Value::Json`]. It gives `None` if it isn't JSON.
pub fn parse_json(text: impl AsRef<[u8]>) -> Option<Parsed> {
    let text = text.as_ref();
    let mut out = Vec::with_capacity(2 * text.len());
    fetch(&mut out, |out, cap| unsafe {
        import::parse(As::Json as u32, text.as_ptr(), text.len(), out, cap)
    })?;
    Some(Parsed(out))
}

pub(crate) fn zone_offset(zone: &str, time: Time) -> Option<i32> {
    let offset = unsafe { import::zone_offset(zone.as_ptr(), zone.len(), time.0) };
    (offset != i32::MIN).then_some(offset)
}

/// How much a line of the log matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Detail for the actor's author.
    Debug,
    /// Something that the operator may want to know.
    Info,
    /// Something that may need attention.
    Warning,
    /// Something that went wrong.
    Error,
}

/// Writes a line to Brume's log, which limits its length and rate.
pub fn log(level: Level, text: &str) {
    unsafe { import::log(level as u32, text.as_ptr(), text.len()) }
}

/// Tells the host the reason for the trap that follows.
pub(crate) fn last_words(text: &[u8]) {
    unsafe { import::log(4, text.as_ptr(), text.len()) }
}
