use std::collections::BTreeMap;
use std::time::Duration;

use crate::host::{self, As};
use crate::value::whole;
use crate::{List, Table, Text, Time, Value};

/// A type that a field, a param or stored state can be read as.
pub trait Decode<'a>: Sized {
    /// Its type as a param: text, int, float, bool, duration, list or table.
    const TYPE: &'static str;
    /// What a message calls it, such as "a number".
    const NOUN: &'static str;

    /// Converts a value, or gives `None` if it doesn't fit.
    fn decode(value: Value<'a>) -> Option<Self>;
}

macro_rules! decode {
    ($($target:ty, $type:literal, $noun:literal, |$value:ident| $body:expr;)*) => {$(
        impl<'a> Decode<'a> for $target {
            const TYPE: &'static str = $type;
            const NOUN: &'static str = $noun;

            #[inline]
            fn decode($value: Value<'a>) -> Option<Self> {
                $body
            }
        }
    )*};
}

decode! {
    Value<'a>, "text", "a value", |value| Some(value);
    bool, "bool", "true or false", |value| match value {
        Value::Bool(b) => Some(b),
        Value::Int(1) | Value::Float(1.0) | Value::Text(Text(b"true" | b"True" | b"TRUE" | b"1")) => Some(true),
        Value::Int(0) | Value::Float(0.0) | Value::Text(Text(b"false" | b"False" | b"FALSE" | b"0")) => Some(false),
        _ => None,
    };
    i64, "int", "a whole number", |value| match number(value) {
        Value::Int(n) => Some(n),
        Value::Float(f) => whole(f),
        _ => None,
    };
    i32, "int", "a whole number that fits 32 bits", |value| narrow(value);
    u32, "int", "a whole number from 0 to 4294967295", |value| narrow(value);
    usize, "int", "a whole number from 0 to 4294967295", |value| narrow(value);
    f64, "float", "a number", |value| match number(value) {
        Value::Int(n) => Some(n as f64),
        Value::Float(f) => Some(f),
        _ => None,
    };
    Text<'a>, "text", "text", |value| match value {
        Value::Text(text) => Some(text),
        _ => None,
    };
    &'a str, "text", "text in UTF-8", |value| value.to::<Text>()?.to_str();
    String, "text", "text in UTF-8", |value| value.to::<&str>().map(String::from);
    &'a [u8], "text", "text or bytes", |value| match value {
        Value::Bytes(bytes) | Value::Text(Text(bytes)) => Some(bytes),
        _ => None,
    };
    Vec<u8>, "text", "text or bytes", |value| value.to::<&[u8]>().map(Vec::from);
    Time, "text", "a time", |value| match value {
        Value::Time(time) => Some(time),
        Value::Text(text) => parse_time(text.0),
        Value::Int(epoch) => parse_time(epoch.to_string().as_bytes()),
        _ => None,
    };
    // A bare number is refused, since its unit would be a guess.
    Duration, "duration", "a duration such as \"90s\"", |value| {
        match host::parse_word(As::Duration, value.to::<Text>()?.0) {
            Value::Int(nanos) => nanos.try_into().ok().map(Duration::from_nanos),
            _ => None,
        }
    };
    List<'a>, "list", "a list", |value| match value {
        Value::List(list) => Some(list),
        _ => None,
    };
    Table<'a>, "table", "a table", |value| match value {
        Value::Table(table) => Some(table),
        _ => None,
    };
}

#[inline]
fn number(value: Value) -> Value {
    match value {
        Value::Text(text) | Value::Json(text) => host::parse_word(As::Number, text.0),
        _ => value,
    }
}

fn narrow<T: TryFrom<i64>>(value: Value) -> Option<T> {
    value.to::<i64>()?.try_into().ok()
}

fn parse_time(text: &[u8]) -> Option<Time> {
    match host::parse_word(As::Time, text) {
        Value::Time(time) => Some(time),
        _ => None,
    }
}

/// A missing or null value is `None`.
impl<'a, T: Decode<'a>> Decode<'a> for Option<T> {
    const TYPE: &'static str = T::TYPE;
    const NOUN: &'static str = T::NOUN;

    #[inline]
    fn decode(value: Value<'a>) -> Option<Self> {
        if value.is_absent() {
            return Some(None);
        }
        value.to().map(Some)
    }
}

impl<'a, T: Decode<'a>> Decode<'a> for Vec<T> {
    const TYPE: &'static str = "list";
    const NOUN: &'static str = "a list with elements of the right type";

    fn decode(value: Value<'a>) -> Option<Self> {
        value.to::<List>()?.iter().map(T::decode).collect()
    }
}

impl<'a, T: Decode<'a>> Decode<'a> for BTreeMap<String, T> {
    const TYPE: &'static str = "table";
    const NOUN: &'static str = "a table with members of the right type";

    fn decode(value: Value<'a>) -> Option<Self> {
        let mut map = BTreeMap::new();
        for (name, member) in value.to::<Table>()?.iter() {
            map.insert(name.to_str()?.into(), member.to()?);
        }
        Some(map)
    }
}

impl<'a, A: Decode<'a>, B: Decode<'a>> Decode<'a> for (A, B) {
    const TYPE: &'static str = "list";
    const NOUN: &'static str = "a list of two elements of the right types";

    fn decode(value: Value<'a>) -> Option<Self> {
        let mut elements = value.to::<List>()?.iter();
        let pair = (elements.next()?.to()?, elements.next()?.to()?);
        elements.next().is_none().then_some(pair)
    }
}

/// Defines a struct that can be stored, emitted and read from params, as a table of its fields.
///
/// A field of type `Option` may be absent, so adding one keeps stored state readable.
///
/// ```
/// brume::stored! {
///     #[derive(Default)]
///     struct Total { count: i64, sum: f64 }
/// }
/// ```
#[macro_export]
macro_rules! stored {
    ($(#[$meta:meta])* $vis:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty),* $(,)?
    }) => {
        $(#[$meta])* $vis struct $name { $($(#[$field_meta])* $field_vis $field: $type),* }

        impl $crate::Encode for $name {
            fn encode(&self, out: $crate::Encoder) {
                out.table(|table| { $(table.field(stringify!($field), &self.$field);)* })
            }
        }

        impl<'a> $crate::Decode<'a> for $name {
            const TYPE: &'static str = "table";
            const NOUN: &'static str =
                concat!("a table {", $(" ", stringify!($field), ": ", stringify!($type), ",",)* " }");

            fn decode(value: $crate::Value<'a>) -> Option<Self> {
                let table: $crate::Table = value.to()?;
                Some($name { $($field: table.get(stringify!($field)).to()?),* })
            }
        }
    };
}
