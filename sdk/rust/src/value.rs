use std::fmt::{self, Write};

use crate::wire::{i64_at, kind, take, take_str};
use crate::{Decode, Time};

/// A field, a param or stored state, borrowed and of any kind.
///
/// `==` compares numbers by value, so 1 equals 1.0.
#[derive(Clone, Copy, Debug, Default)]
pub enum Value<'a> {
    /// Nothing: a field that the record lacks, or state that is unset.
    #[default]
    Missing,
    /// JSON's `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// Any other number. NaN and infinity are emitted as `null`.
    Float(f64),
    /// A string.
    Text(Text<'a>),
    /// JSON text: how a field that holds an object, an array or a huge number arrives.
    Json(Text<'a>),
    /// An instant, emitted as RFC 3339.
    Time(Time),
    /// Bytes, emitted as Base64 unless they are the whole payload.
    Bytes(&'a [u8]),
    /// An array.
    List(List<'a>),
    /// An object.
    Table(Table<'a>),
}

impl<'a> Value<'a> {
    /// Converts the value, or gives `None` if it is not a `T`.
    #[inline]
    pub fn to<T: Decode<'a>>(self) -> Option<T> {
        T::decode(self)
    }

    /// Whether it is missing or null.
    #[inline]
    pub fn is_absent(self) -> bool {
        matches!(self, Value::Missing | Value::Null)
    }

    /// Reads a whole encoded value. No bytes are a missing one.
    #[inline]
    pub(crate) fn read(encoded: &'a [u8]) -> Self {
        let Some((&kind, body)) = encoded.split_first() else {
            return Value::Missing;
        };
        match kind {
            kind::NULL => Value::Null,
            kind::BOOL => Value::Bool(body[0] != 0),
            kind::INT => Value::Int(i64_at(body, 0)),
            kind::FLOAT => Value::Float(f64::from_bits(i64_at(body, 0) as u64)),
            kind::TEXT => Value::Text(Text(&body[4..])),
            kind::JSON => Value::Json(Text(&body[4..])),
            kind::TIME => Value::Time(Time(i64_at(body, 0))),
            kind::BYTES => Value::Bytes(&body[4..]),
            kind::LIST => Value::List(List(body)),
            kind::TABLE => Value::Table(Table(List(body))),
            _ => Value::Missing,
        }
    }

    /// Names the kind in a message.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Value::Missing => "missing",
            Value::Null => "null",
            Value::Bool(_) => "true or false",
            Value::Int(_) => "a whole number",
            Value::Float(_) => "a number",
            Value::Text(_) => "text",
            Value::Json(_) => "JSON",
            Value::Time(_) => "a time",
            Value::Bytes(_) => "bytes",
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
        }
    }
}

impl PartialEq for Value<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        use Value::*;
        match (*self, *other) {
            (Missing, Missing) | (Null, Null) => true,
            (Bool(a), Bool(b)) => a == b,
            (Int(a), Int(b)) => a == b,
            (Float(a), Float(b)) => a == b,
            (Int(a), Float(b)) | (Float(b), Int(a)) => whole(b) == Some(a),
            (Text(a), Text(b)) | (Json(a), Json(b)) => a == b,
            (Time(a), Time(b)) => a == b,
            (Bytes(a), Bytes(b)) => a == b,
            (List(a), List(b)) => a == b,
            (Table(a), Table(b)) => a.0 == b.0,
            _ => false,
        }
    }
}

/// The integer that a float is exactly, if any.
pub(crate) fn whole(f: f64) -> Option<i64> {
    (f < i64::MAX as f64 && f as i64 as f64 == f).then_some(f as i64)
}

/// Text as it arrived. It is nearly always UTF-8, but nothing has checked that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text<'a>(pub &'a [u8]);

impl<'a> Text<'a> {
    /// The text, if it is valid UTF-8.
    pub fn to_str(self) -> Option<&'a str> {
        std::str::from_utf8(self.0).ok()
    }
}

impl AsRef<[u8]> for Text<'_> {
    fn as_ref(&self) -> &[u8] {
        self.0
    }
}

impl PartialEq<&str> for Text<'_> {
    fn eq(&self, other: &&str) -> bool {
        self.0 == other.as_bytes()
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            f.write_str(chunk.valid())?;
            if !chunk.invalid().is_empty() {
                f.write_char(char::REPLACEMENT_CHARACTER)?;
            }
        }
        Ok(())
    }
}

/// The elements of a list.
#[derive(Clone, Copy, Debug)]
pub struct List<'a>(pub(crate) &'a [u8]);

impl<'a> List<'a> {
    /// Walks the elements in order.
    pub fn iter(mut self) -> impl Iterator<Item = Value<'a>> {
        std::iter::from_fn(move || self.take())
    }

    #[inline(never)]
    fn take(&mut self) -> Option<Value<'a>> {
        let start = self.0;
        if start[0] == kind::END {
            return None;
        }
        let mut depth = 0;
        loop {
            match take(&mut self.0, 1)[0] {
                kind::BOOL => _ = take(&mut self.0, 1),
                kind::INT | kind::FLOAT | kind::TIME => _ = take(&mut self.0, 8),
                kind::TEXT | kind::JSON | kind::BYTES => _ = take_str(&mut self.0),
                kind::LIST | kind::TABLE => depth += 1,
                kind::END => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                return Some(Value::read(&start[..start.len() - self.0.len()]));
            }
        }
    }
}

impl PartialEq for List<'_> {
    #[inline(never)]
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

/// The members of a table.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a>(pub(crate) List<'a>);

impl<'a> Table<'a> {
    /// Walks the names and values in order.
    pub fn iter(mut self) -> impl Iterator<Item = (Text<'a>, Value<'a>)> {
        std::iter::from_fn(move || Some((self.0.take()?.to()?, self.0.take()?)))
    }

    /// The last member with this name, or [`Value::Missing`].
    #[inline(never)]
    pub fn get(self, name: &str) -> Value<'a> {
        let found = self.iter().filter(|member| member.0 == name).last();
        found.map_or(Value::Missing, |member| member.1)
    }
}
