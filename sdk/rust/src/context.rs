use crate::setup::Declared;
use crate::state::Changes;
use crate::timer::Timers;
use crate::wire::{effect, kind, Batch, Put};
use crate::{Clock, Emit, Result, Text, Time, Timer};

pub(crate) const KEY: usize = 32;
pub(crate) const SPAN: usize = 8;

/// A counter that [`Setup::counter`](crate::Setup::counter) declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter(pub(crate) usize);

/// Memory that every call reuses.
#[derive(Default)]
pub(crate) struct Work {
    pub reply: Vec<u8>,
    pub changes: Changes,
    pub timers: Vec<Timers>,
    pub counts: Vec<i64>,
    /// These three are scratch, for one operation at a time.
    pub value: Vec<u8>,
    pub entry: Vec<u8>,
    pub metadata: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(crate) enum Cause {
    Upgrade,
    Record(u32),
    Timer(Timer),
    /// The reply already has it.
    Stated,
}

/// A handler's view of the current key, and its way to act.
pub struct Context<'c> {
    pub(crate) batch: Batch<'c>,
    pub(crate) declared: &'c Declared,
    pub(crate) work: &'c mut Work,
    pub(crate) now: Time,
    pub(crate) ending: bool,
    /// The current key's place in the batch, and its row there.
    pub(crate) key: usize,
    pub(crate) row: &'c [u8],
    pub(crate) watermark: i64,
    pub(crate) cause: Cause,
}

impl<'c> Context<'c> {
    /// The current key.
    #[inline]
    pub fn key(&self) -> Text<'c> {
        Text(self.batch.span(self.row, 0))
    }

    /// The wall clock at the start of the batch.
    pub fn now(&self) -> Time {
        self.now
    }

    /// The event time up to which the input is taken to be complete.
    /// There is none before the first time, nor under a wall-clock timer.
    pub fn watermark(&self) -> Option<Time> {
        Time::known(self.watermark)
    }

    /// Whether the input has ended for good. Timers set now never fire, so emit all that is held.
    pub fn ending(&self) -> bool {
        self.ending
    }

    /// Starts a record.
    pub fn emit(&mut self) -> Emit<'_, 'c> {
        Emit::new(self)
    }

    /// Adds to a counter.
    pub fn count(&mut self, counter: Counter, n: i64) {
        let count = &mut self.work.counts[counter.0];
        *count = count.saturating_add(n);
    }

    /// Sets a timer for the current key, unless it has that one. An event timer at or before the
    /// watermark fires as soon as the handler returns.
    ///
    /// # Panics
    /// At a key's 1,025th timer, and for an event timer unless the set-up called
    /// [`Setup::event_timers`](crate::Setup::event_timers).
    pub fn set_timer(&mut self, timer: Timer) {
        let allowed = timer.clock == Clock::Wall || self.declared.event_timers;
        assert!(allowed, "call setup.event_timers() to set event timers");
        self.work.timers[self.key].set(timer)
    }

    /// Cancels one of the current key's timers, if it is set.
    pub fn cancel_timer(&mut self, timer: Timer) {
        self.work.timers[self.key].cancel(timer)
    }

    /// The current key's timers, by clock, time and id.
    pub fn timers(&self) -> impl Iterator<Item = Timer> + '_ {
        self.work.timers[self.key].iter()
    }

    #[inline]
    pub(crate) fn stored(&self, index: usize) -> &[u8] {
        let changed = self.work.changes.get(self.key, index);
        changed.unwrap_or_else(|| self.batch.span(self.row, KEY + SPAN * index))
    }

    /// Stores the scratch value.
    pub(crate) fn store(&mut self, index: usize) {
        if self.work.value.first() == Some(&kind::MISSING) {
            self.work.value.clear();
        }
        if self.stored(index) != self.work.value {
            self.work.changes.set(self.key, index, &self.work.value);
        }
    }

    pub(crate) fn state_cause(&mut self) {
        let reply = &mut self.work.reply;
        match std::mem::replace(&mut self.cause, Cause::Stated) {
            Cause::Stated => {}
            Cause::Upgrade => panic!("an upgrade or a merge cannot emit"),
            Cause::Record(index) => _ = reply.put_u8(effect::RECORD).put_u32(index),
            Cause::Timer(timer) => {
                reply.put_u8(effect::TIMER).put_u32(self.key as u32);
                reply.put_u32(timer.clock as u32).put_i64(timer.time.0);
            }
        }
    }

    /// Rejects the cause if its handler failed.
    #[inline]
    pub(crate) fn settle(&mut self, result: Result) {
        if let Err(error) = result {
            self.state_cause();
            self.work.reply.put_u8(effect::REJECT).put_str(error.0.as_bytes());
        }
    }
}
