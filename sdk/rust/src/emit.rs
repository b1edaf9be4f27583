use crate::wire::{effect, kind, Put, LOCAL, NULL_VALUE};
use crate::{Context, Encode, Encoder, Header, State, TableEncoder, Text, Time};

const KEY: u8 = 1;
const TIME: u8 = 2;
const METADATA: u8 = 4;
const TOMBSTONE: u8 = 8;

/// A port that [`Setup::port`](crate::Setup::port) declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port(pub(crate) u32);

/// A record being put together. It takes its key, time and metadata from its cause unless told otherwise.
#[must_use = "nothing is emitted until it is sent"]
pub struct Emit<'e, 'c> {
    ctx: &'e mut Context<'c>,
    port: u32,
    flags: u8,
    time: Time,
    headers: u32,
}

impl<'e, 'c> Emit<'e, 'c> {
    pub(crate) fn new(ctx: &'e mut Context<'c>) -> Self {
        ctx.work.metadata.clear();
        ctx.work.value.clear();
        ctx.work.value.put_u8(kind::TABLE);
        Emit { ctx, port: 0, flags: 0, time: Time(0), headers: 0 }
    }

    /// Adds a field. One that is `None` or missing is left out.
    pub fn field(self, name: impl AsRef<[u8]>, value: impl Encode) -> Self {
        TableEncoder(&mut self.ctx.work.value).field(name, value);
        self
    }

    /// Adds a field that holds the current key's value of some state, if it has one.
    pub fn state<T>(self, name: impl AsRef<[u8]>, state: State<T>) -> Self {
        let mut body = std::mem::take(&mut self.ctx.work.value);
        TableEncoder(&mut body).field(name, state.value(self.ctx));
        self.ctx.work.value = body;
        self
    }

    /// Sends it to this port instead of the main one.
    pub fn to(self, port: Port) -> Self {
        Emit { port: port.0, ..self }
    }

    /// Gives it another key, of at most 1,024 bytes.
    pub fn key(self, key: impl AsRef<[u8]>) -> Self {
        self.ctx.work.entry.clear();
        self.ctx.work.entry.put(key.as_ref());
        Emit { flags: self.flags | KEY, ..self }
    }

    /// Gives it another event time.
    pub fn time(self, time: Time) -> Self {
        Emit { flags: self.flags | TIME, time, ..self }
    }

    /// Adds metadata, in place of the cause's items with that name.
    pub fn meta(self, name: &str, value: impl AsRef<[u8]>) -> Self {
        let value = Some(Text(value.as_ref()));
        self.header(Header { name: Text(name.as_bytes()), value, local: false })
    }

    /// Adds metadata that may be null or local.
    pub fn header(self, header: Header) -> Self {
        let flags = if header.local { LOCAL } else { 0 } | header.value.map_or(NULL_VALUE, |_| 0);
        let metadata = self.ctx.work.metadata.put_u8(flags);
        metadata.put_str(header.name.0).put_str(header.value.unwrap_or_default().0);
        Emit { flags: self.flags | METADATA, headers: self.headers + 1, ..self }
    }

    /// Emits the fields as a JSON object.
    pub fn send(self) {
        self.ctx.work.value.put_u8(kind::END);
        self.finish()
    }

    /// Emits a value in place of any fields: bytes as they are, and anything else as JSON.
    pub fn send_value(self, value: impl Encode) {
        let body = &mut self.ctx.work.value;
        body.clear();
        value.encode(Encoder(body));
        if body[0] == kind::MISSING {
            body[0] = kind::NULL;
        }
        self.finish()
    }

    /// Emits the payload of the record being handled, unchanged. Under a timer, which has none, it traps.
    pub fn forward(self) {
        self.ctx.work.value.clear();
        self.ctx.work.value.put_u8(kind::MISSING);
        self.finish()
    }

    /// Emits a record with no payload, which deletes its key from a compacted topic.
    pub fn tombstone(self) {
        Emit { flags: self.flags | TOMBSTONE, ..self }.send()
    }

    #[inline(never)]
    fn finish(self) {
        self.ctx.state_cause();
        let work = &mut *self.ctx.work;
        let reply = work.reply.put_u8(effect::EMIT).put_u32(self.port).put_u8(self.flags);
        if self.flags & KEY != 0 {
            reply.put_str(&work.entry);
        }
        if self.flags & TIME != 0 {
            reply.put_i64(self.time.0);
        }
        if self.flags & METADATA != 0 {
            reply.put_u32(self.headers).put(&work.metadata);
        }
        reply.put(&work.value);
    }
}
