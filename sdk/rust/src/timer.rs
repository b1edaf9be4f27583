use crate::wire::{effect, i64_at, u32_at, Put};
use crate::Time;

pub(crate) const TIMER: usize = 16;
const MAX_TIMERS: usize = 1024;

/// Which time a timer waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clock {
    /// The watermark.
    Event,
    /// The host's clock.
    Wall,
}

/// Wakes the actor for one key. Timers that are equal in all three parts are one timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer {
    /// What it waits for.
    pub clock: Clock,
    /// When it is due.
    pub time: Time,
    /// Any number, to tell timers apart.
    pub id: u32,
}

impl Timer {
    /// A timer that fires when the watermark reaches `time`.
    pub fn event(time: Time, id: u32) -> Timer {
        Timer { clock: Clock::Event, time, id }
    }

    /// A timer that fires when the wall clock reaches `time`.
    pub fn wall(time: Time, id: u32) -> Timer {
        Timer { clock: Clock::Wall, time, id }
    }
}

struct Pending {
    timer: Timer,
    /// Whether it came with the batch, rather than being set in this call.
    came: bool,
}

/// One key's timers, in order.
#[derive(Default)]
pub(crate) struct Timers {
    pending: Vec<Pending>,
    changed: bool,
}

impl Timers {
    pub fn load(&mut self, encoded: &[u8]) {
        // A place serves other keys in later calls, so it must not keep the largest list it has seen.
        if self.pending.capacity() > 16 {
            self.pending = Vec::new();
        }
        self.pending.clear();
        self.changed = false;
        for bytes in encoded.chunks_exact(TIMER) {
            let clock = if u32_at(bytes, 12) == 0 { Clock::Event } else { Clock::Wall };
            let timer = Timer { clock, time: Time(i64_at(bytes, 0)), id: u32_at(bytes, 8) };
            self.pending.push(Pending { timer, came: true });
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Timer> + '_ {
        self.pending.iter().map(|pending| pending.timer)
    }

    pub fn set(&mut self, timer: Timer) {
        if let Err(place) = self.find(timer) {
            assert!(self.pending.len() < MAX_TIMERS, "a key may have at most 1024 timers");
            self.pending.insert(place, Pending { timer, came: false });
            self.changed = true;
        }
    }

    pub fn cancel(&mut self, timer: Timer) {
        if let Ok(place) = self.find(timer) {
            self.remove(place);
        }
    }

    /// Removes the first event timer if the watermark has reached it.
    #[inline]
    pub fn pop_event(&mut self, watermark: i64) -> Option<Timer> {
        let first = self.pending.first()?.timer;
        (first.clock == Clock::Event && first.time.0 <= watermark).then(|| self.remove(0))
    }

    /// Removes the first timer that came with the batch and is due: by the wall clock, or by the end of the input.
    pub fn pop_given(&mut self, now: Time, ending: bool) -> Option<Timer> {
        let due = |timer: Timer| ending || timer.clock == Clock::Wall && timer.time <= now;
        let place = self.pending.iter().position(|p| p.came && due(p.timer))?;
        Some(self.remove(place))
    }

    pub fn report(&self, key: usize, reply: &mut Vec<u8>) {
        if self.changed {
            reply.put_u8(effect::TIMERS).put_u32(key as u32).put_u32(self.pending.len() as u32);
            for timer in self.iter() {
                reply.put_i64(timer.time.0).put_u32(timer.id).put_u32(timer.clock as u32);
            }
        }
    }

    fn find(&self, timer: Timer) -> Result<usize, usize> {
        self.pending.binary_search_by_key(&timer, |pending| pending.timer)
    }

    #[inline(never)]
    fn remove(&mut self, place: usize) -> Timer {
        self.changed = true;
        self.pending.remove(place).timer
    }
}
