use crate::error::join;
use crate::setup::Declared;
use crate::wire::{i64_at, kind, take, take_str, u32_at, usize_at, Batch, LOCAL, NULL_VALUE};
use crate::{Decode, Error, Result, Text, Time, Value};

pub(crate) const RECORD: usize = 48;
pub(crate) const FIELD: usize = 16;

/// A field that [`Setup::field`](crate::Setup::field) declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field(pub(crate) usize);

/// The record being handled.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(crate) batch: Batch<'a>,
    pub(crate) declared: &'a Declared,
    pub(crate) row: &'a [u8],
    pub(crate) key: Text<'a>,
}

/// One item of a record's metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    /// Its name, which other items may share.
    pub name: Text<'a>,
    /// Its value, or `None` if that is null.
    pub value: Option<Text<'a>>,
    /// Whether outputs keep it to themselves, as they do `mqtt_topic`.
    pub local: bool,
}

impl<'a> Record<'a> {
    /// Reads a field as a `T`. The error names the field, and says what it held instead.
    ///
    /// Ask for an `Option` if the field may be missing or null.
    #[inline]
    pub fn get<T: Decode<'a>>(&self, field: Field) -> Result<T> {
        let value = self.value(field).to();
        value.ok_or_else(|| self.misfit(field, T::NOUN))
    }

    /// A field as it is.
    #[inline]
    pub fn value(&self, field: Field) -> Value<'a> {
        let slot = &self.row[RECORD + FIELD * field.0..][..FIELD];
        let text = || Text(self.batch.bytes(usize_at(slot, 8), usize_at(slot, 4)));
        match slot[0] {
            kind::NULL => Value::Null,
            kind::BOOL => Value::Bool(slot[8] != 0),
            kind::INT => Value::Int(i64_at(slot, 8)),
            kind::FLOAT => Value::Float(f64::from_bits(i64_at(slot, 8) as u64)),
            kind::TEXT => Value::Text(text()),
            kind::JSON => Value::Json(text()),
            _ => Value::Missing,
        }
    }

    /// Its key.
    #[inline]
    pub fn key(&self) -> Text<'a> {
        self.key
    }

    /// Its event time.
    #[inline]
    pub fn time(&self) -> Time {
        Time(i64_at(self.row, 8))
    }

    /// The wall clock when the input read it.
    pub fn arrival(&self) -> Time {
        Time(i64_at(self.row, 24))
    }

    /// Where it came from, as a place in [`Setup::sources`](crate::Setup::sources).
    pub fn source(&self) -> usize {
        usize_at(self.row, 4)
    }

    /// The whole record: JSON, unless the format is `raw`. It is `None` for a tombstone.
    ///
    /// # Panics
    /// Unless the set-up called [`Setup::payload`](crate::Setup::payload).
    pub fn payload(&self) -> Option<&'a [u8]> {
        assert!(self.declared.payload, "call setup.payload() to read payloads");
        (u32_at(self.row, 32) != 0).then(|| self.batch.span(self.row, 32))
    }

    /// Its metadata, in order.
    ///
    /// # Panics
    /// Unless the set-up called [`Setup::metadata`](crate::Setup::metadata).
    pub fn metadata(&self) -> impl Iterator<Item = Header<'a>> {
        assert!(self.declared.metadata, "call setup.metadata() to read metadata");
        let mut rest = self.batch.span(self.row, 40).get(4..).unwrap_or_default();
        std::iter::from_fn(move || {
            if rest.is_empty() {
                return None;
            }
            let flags = take(&mut rest, 1)[0];
            let (name, value) = (Text(take_str(&mut rest)), Text(take_str(&mut rest)));
            Some(Header {
                name,
                value: (flags & NULL_VALUE == 0).then_some(value),
                local: flags & LOCAL != 0,
            })
        })
    }

    #[cold]
    #[inline(never)]
    fn misfit(&self, field: Field, wanted: &str) -> Error {
        let name = &self.declared.fields[field.0];
        Error(match self.value(field) {
            absent if absent.is_absent() => join(&["field \"", name, "\" is ", absent.noun()]),
            other => join(&["field \"", name, "\" is ", other.noun(), ", not ", wanted]),
        })
    }
}
