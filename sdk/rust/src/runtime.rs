//! What [`export!`](crate::export) expands to calls. It is not part of the API.

use std::fmt::Write;

use crate::context::{Cause, Work, KEY, SPAN};
use crate::record::{FIELD, RECORD};
use crate::setup::Declared;
use crate::timer::TIMER;
use crate::wire::{effect, i64_at, u32_at, usize_at, Batch, Put, HEADER};
use crate::{host, Actor, Clock, Context, Part, Record, Setup, Time, Timer};

/// Makes the module's exports for an [`Actor`]. A crate has one, and `crate-type = ["cdylib"]`.
#[macro_export]
macro_rules! export {
    ($actor:ty) => {
        const _: () = {
            use ::std::{cell::RefCell, mem::ManuallyDrop};

            ::std::thread_local! {
                static RUNTIME: RefCell<ManuallyDrop<$crate::runtime::Runtime<$actor>>> =
                    const { RefCell::new(ManuallyDrop::new($crate::runtime::Runtime::NEW)) };
            }

            #[unsafe(no_mangle)]
            extern "C" fn brume_abi_1() {}

            #[unsafe(no_mangle)]
            extern "C" fn brume_buffer(len: usize) -> *mut u8 {
                RUNTIME.with_borrow_mut(|runtime| runtime.buffer(len))
            }

            #[unsafe(no_mangle)]
            extern "C" fn brume_configure(len: usize) -> *const u8 {
                RUNTIME.with_borrow_mut(|runtime| runtime.configure(len))
            }

            #[unsafe(no_mangle)]
            extern "C" fn brume_process(len: usize) -> *const u8 {
                RUNTIME.with_borrow_mut(|runtime| runtime.process(len))
            }
        };
    };
}

/// The flags of a batch.
const ENDING: u32 = 1;
const PARTIAL: u32 = 16;
const MERGE: u32 = 32;

pub struct Runtime<A> {
    /// Words keep the message aligned.
    message: Vec<u64>,
    running: Option<(A, Declared, Work)>,
}

impl<A: Actor> Runtime<A> {
    pub const NEW: Self = Runtime { message: Vec::new(), running: None };

    pub fn buffer(&mut self, len: usize) -> *mut u8 {
        if len > 8 * self.message.len() {
            // Freeing first lets the new buffer take the old one's place.
            self.message = Vec::new();
            self.message = vec![0; (len + len / 4).div_ceil(8)];
        }
        self.message.as_mut_ptr().cast()
    }

    pub fn configure(&mut self, len: usize) -> *const u8 {
        std::panic::set_hook(Box::new(|panic| {
            let mut reason = String::new();
            _ = write!(reason, "{panic}");
            host::last_words(reason.as_bytes());
        }));
        let mut setup = Setup::new(&bytes(&mut self.message)[..len]);
        let actor = A::new(&mut setup);
        let mut work = Work::default();
        let declared = setup.describe(A::MERGES, work.reply.put_u32(0));
        seal(&mut self.running.insert((actor, declared, work)).2.reply)
    }

    pub fn process(&mut self, len: usize) -> *const u8 {
        let Some((actor, declared, work)) = &mut self.running else {
            panic!("brume_process was called before brume_configure")
        };
        let (header, body) = bytes(&mut self.message)[..len].split_at_mut(HEADER);
        let batch = Batch(body);
        let key_size = KEY + SPAN * declared.values.len();
        let mut call = Call {
            actor,
            keys: batch.array(header, 0, key_size),
            key_size,
            ctx: Context {
                batch,
                declared,
                work,
                now: Time(i64_at(header, 16)),
                ending: u32_at(header, 28) & ENDING != 0,
                key: 0,
                row: &[],
                watermark: i64::MIN,
                cause: Cause::Upgrade,
            },
        };
        call.run(header);
        seal(&mut work.reply)
    }
}

fn bytes(words: &mut [u64]) -> &mut [u8] {
    // SAFETY: it is the same memory, and any bytes make valid words.
    unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size_of_val(words)) }
}

/// Fills in the length that a reply starts with.
fn seal(reply: &mut [u8]) -> *const u8 {
    let len = reply.len() as u32 - 4;
    reply[..4].copy_from_slice(&len.to_le_bytes());
    reply.as_ptr()
}

fn set_cursor(header: &mut [u8], cursor: u32) {
    // SAFETY: the message is aligned. The write is volatile because only the host reads it, after a trap.
    unsafe { header[24..28].as_mut_ptr().cast::<u32>().write_volatile(cursor.to_le()) }
}

/// One batch, handled in the order that the ABI lays down.
struct Call<'c, A> {
    actor: &'c mut A,
    ctx: Context<'c>,
    keys: &'c [u8],
    key_size: usize,
}

impl<A: Actor> Call<'_, A> {
    fn run(&mut self, header: &mut [u8]) {
        let keys = usize_at(header, 4);
        self.begin(keys);
        if A::MERGES && u32_at(header, 28) & MERGE != 0 {
            self.merge(keys);
            return self.end(keys);
        }
        let (now, ending) = (self.ctx.now, self.ctx.ending);
        for key in 0..keys {
            self.select(key);
            while let Some(timer) = self.ctx.work.timers[key].pop_given(now, ending) {
                self.fire(timer);
            }
        }
        if !ending && self.receive_all(header) {
            for key in 0..keys {
                self.select(key);
                self.advance(i64_at(self.ctx.row, 16));
            }
        }
        self.end(keys);
    }

    fn begin(&mut self, keys: usize) {
        let (work, declared) = (&mut *self.ctx.work, self.ctx.declared);
        work.reply.truncate(4);
        work.changes.reset(keys, declared.values.len());
        work.counts.resize(declared.counters.len(), 0);
        if work.timers.len() < keys {
            work.timers.resize_with(keys, Default::default);
        }
        for key in 0..keys {
            self.select(key);
            self.ctx.work.timers[key].load(self.ctx.batch.array(self.ctx.row, 8, TIMER));
            let version = u32_at(self.ctx.row, 24);
            if version != declared.state_version {
                self.actor.upgrade(&mut self.ctx, version);
            }
        }
    }

    fn merge(&mut self, keys: usize) {
        self.select(0);
        for (part, row) in (1..keys).zip(self.keys.chunks_exact(self.key_size).skip(1)) {
            let (key, parts) = self.ctx.work.timers.split_at_mut(part);
            parts[0].iter().for_each(|timer| key[0].set(timer));
            self.ctx.watermark = i64_at(row, 16);
            self.actor.merge(&mut self.ctx, Part(row));
        }
    }

    fn is_due(&self, watermark: i64) -> bool {
        self.ctx.timers().next().is_some_and(|timer| timer.clock == Clock::Event && timer.time.0 <= watermark)
    }

    /// Returns false if the batch is partial, and has ended where a timer came due.
    fn receive_all(&mut self, header: &mut [u8]) -> bool {
        let partial = A::MERGES && u32_at(header, 28) & PARTIAL != 0;
        let (batch, declared) = (self.ctx.batch, self.ctx.declared);
        let size = RECORD + FIELD * declared.fields.len();
        for (index, row) in (0..).zip(batch.array(header, 8, size).chunks_exact(size)) {
            let watermark = i64_at(row, 16);
            self.select(usize_at(row, 0));
            if partial && self.is_due(watermark) {
                return false;
            }
            self.advance(watermark);

            set_cursor(header, index + 1);
            (self.ctx.cause, self.ctx.watermark) = (Cause::Record(index), watermark);
            let record = Record { batch, declared, row, key: self.ctx.key() };
            let result = self.actor.receive(&mut self.ctx, record);
            self.ctx.settle(result);
            if partial && self.is_due(watermark) {
                return false;
            }
            self.catch_up();
            set_cursor(header, 0);
        }
        true
    }

    fn end(&mut self, keys: usize) {
        let Work { reply, changes, timers, counts, .. } = &mut *self.ctx.work;
        changes.report(reply);
        for (key, timers) in timers[..keys].iter().enumerate() {
            timers.report(key, reply);
        }
        for (index, count) in (0..).zip(counts).filter(|(_, count)| **count != 0) {
            reply.put_u8(effect::COUNT).put_u32(index).put_i64(std::mem::take(count));
        }
    }

    #[inline]
    fn select(&mut self, key: usize) {
        self.ctx.key = key;
        self.ctx.row = &self.keys[key * self.key_size..][..self.key_size];
    }

    /// Fires the current key's event timers up to a watermark, each as its own cause.
    #[inline]
    fn advance(&mut self, watermark: i64) {
        while let Some(timer) = self.ctx.work.timers[self.ctx.key].pop_event(watermark) {
            self.fire(timer);
        }
    }

    #[inline(never)]
    fn fire(&mut self, timer: Timer) {
        self.ctx.cause = Cause::Timer(timer);
        self.ctx.watermark = match timer.clock {
            Clock::Event => timer.time.0,
            Clock::Wall => i64::MIN,
        };
        self.wake(timer);
        if !self.ctx.ending {
            self.catch_up();
        }
    }

    /// Fires the event timers that a handler set in the past, under its cause and watermark.
    #[inline]
    fn catch_up(&mut self) {
        while let Some(timer) = self.ctx.work.timers[self.ctx.key].pop_event(self.ctx.watermark) {
            self.wake(timer);
        }
    }

    #[inline(never)]
    fn wake(&mut self, timer: Timer) {
        let result = self.actor.wake(&mut self.ctx, timer);
        self.ctx.settle(result);
    }
}
