use std::collections::BTreeMap;
use std::time::Duration;

use crate::time::nanos;
use crate::wire::{kind, Put};
use crate::{List, Table, Text, Time, Value};

/// A type that can be emitted and stored.
pub trait Encode {
    /// Writes it as one value.
    fn encode(&self, out: Encoder);
}

/// The place for one value.
pub struct Encoder<'a>(pub(crate) &'a mut Vec<u8>);

impl Encoder<'_> {
    /// Writes a value of any kind.
    #[inline(never)]
    pub fn value(self, value: Value) {
        let out = self.0;
        match value {
            Value::Missing => out.put_u8(kind::MISSING),
            Value::Null => out.put_u8(kind::NULL),
            Value::Bool(b) => out.put_u8(kind::BOOL).put_u8(b.into()),
            Value::Int(n) => out.put_u8(kind::INT).put_i64(n),
            Value::Float(f) => out.put_u8(kind::FLOAT).put_i64(f.to_bits() as i64),
            Value::Text(text) => out.put_u8(kind::TEXT).put_str(text.0),
            Value::Json(text) => out.put_u8(kind::JSON).put_str(text.0),
            Value::Time(time) => out.put_u8(kind::TIME).put_i64(time.0),
            Value::Bytes(bytes) => out.put_u8(kind::BYTES).put_str(bytes),
            Value::List(list) => out.put_u8(kind::LIST).put(list.0),
            Value::Table(Table(members)) => out.put_u8(kind::TABLE).put(members.0),
        };
    }

    /// Writes a list of what `fill` pushes.
    pub fn list(self, fill: impl FnOnce(&mut ListEncoder)) {
        fill(&mut ListEncoder(self.0.put_u8(kind::LIST)));
        self.0.put_u8(kind::END);
    }

    /// Writes a table of the fields that `fill` adds.
    pub fn table(self, fill: impl FnOnce(&mut TableEncoder)) {
        fill(&mut TableEncoder(self.0.put_u8(kind::TABLE)));
        self.0.put_u8(kind::END);
    }
}

/// A list being written.
pub struct ListEncoder<'a>(&'a mut Vec<u8>);

impl ListEncoder<'_> {
    /// Adds an element.
    pub fn push(&mut self, element: impl Encode) -> &mut Self {
        element.encode(Encoder(self.0));
        self
    }
}

/// A table being written.
pub struct TableEncoder<'a>(pub(crate) &'a mut Vec<u8>);

impl TableEncoder<'_> {
    /// Adds a member. One that is `None` or missing is left out of JSON.
    pub fn field(&mut self, name: impl AsRef<[u8]>, value: impl Encode) -> &mut Self {
        value.encode(self.name(name.as_ref()));
        self
    }

    #[inline(never)]
    fn name(&mut self, name: &[u8]) -> Encoder<'_> {
        Encoder(self.0.put_u8(kind::TEXT).put_str(name))
    }
}

struct With<F>(F);

impl<F: Fn(Encoder)> Encode for With<F> {
    fn encode(&self, out: Encoder) {
        self.0(out)
    }
}

/// A list that `fill` writes in place, with no allocation.
pub fn list(fill: impl Fn(&mut ListEncoder)) -> impl Encode {
    With(move |out: Encoder| out.list(&fill))
}

/// A table that `fill` writes in place, with no allocation.
pub fn table(fill: impl Fn(&mut TableEncoder)) -> impl Encode {
    With(move |out: Encoder| out.table(&fill))
}

macro_rules! encode {
    ($($source:ty, |$it:ident| $value:expr;)*) => {$(
        impl Encode for $source {
            #[inline]
            fn encode(&self, out: Encoder) {
                let $it = self;
                out.value($value)
            }
        }
    )*};
}

encode! {
    Value<'_>, |value| *value;
    bool, |b| Value::Bool(*b);
    i64, |n| Value::Int(*n);
    i32, |n| Value::Int((*n).into());
    u32, |n| Value::Int((*n).into());
    usize, |n| Value::Int(*n as i64);
    f64, |f| Value::Float(*f);
    Text<'_>, |text| Value::Text(*text);
    str, |text| Value::Text(Text(text.as_bytes()));
    String, |text| Value::Text(Text(text.as_bytes()));
    [u8], |bytes| Value::Bytes(bytes);
    Vec<u8>, |bytes| Value::Bytes(bytes);
    Time, |time| Value::Time(*time);
    List<'_>, |list| Value::List(*list);
    Table<'_>, |table| Value::Table(*table);
}

/// A duration is text in the largest unit that is exact, such as `"90s"`.
impl Encode for Duration {
    fn encode(&self, out: Encoder) {
        let (mut count, mut unit) = (nanos(*self), "ns");
        for (factor, larger) in [(1000, "us"), (1000, "ms"), (1000, "s"), (60, "m"), (60, "h")] {
            if count % factor != 0 {
                break;
            }
            (count, unit) = (count / factor, larger);
        }
        (count.to_string() + unit).encode(out)
    }
}

impl<T: Encode + ?Sized> Encode for &T {
    #[inline]
    fn encode(&self, out: Encoder) {
        (**self).encode(out)
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self, out: Encoder) {
        match self {
            Some(value) => value.encode(out),
            None => out.value(Value::Missing),
        }
    }
}

impl<T: Encode> Encode for [T] {
    fn encode(&self, out: Encoder) {
        out.list(|list| self.iter().for_each(|element| _ = list.push(element)))
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self, out: Encoder) {
        self[..].encode(out)
    }
}

impl<T: Encode> Encode for BTreeMap<String, T> {
    fn encode(&self, out: Encoder) {
        out.table(|table| self.iter().for_each(|(name, value)| _ = table.field(name, value)))
    }
}

impl<A: Encode, B: Encode> Encode for (A, B) {
    fn encode(&self, out: Encoder) {
        out.list(|list| _ = list.push(&self.0).push(&self.1))
    }
}
