use std::ops::{Add, Sub};
use std::time::Duration;

use crate::host;

/// An instant, as nanoseconds since the Unix epoch. Arithmetic on it saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    /// The time from `earlier` to this one, or zero if `earlier` is later.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_nanos(self.max(earlier).0.abs_diff(earlier.0))
    }

    /// Rounds down to a multiple of `step` since the epoch, as for the start of a window.
    pub fn floor(self, step: Duration) -> Time {
        Time(self.0.saturating_sub(self.0.rem_euclid(nanos(step).max(1))))
    }

    /// Seconds east of UTC at this time in an IANA zone, or `None` if the zone is unknown.
    pub fn zone_offset(self, zone: &str) -> Option<i32> {
        host::zone_offset(zone, self)
    }

    /// Reads the ABI's "no time yet" as `None`.
    pub(crate) fn known(nanos: i64) -> Option<Time> {
        (nanos != i64::MIN).then_some(Time(nanos))
    }
}

pub(crate) fn nanos(duration: Duration) -> i64 {
    let whole = duration.as_secs().min(i64::MAX as u64 / 1_000_000_000 + 1) * 1_000_000_000;
    (whole + u64::from(duration.subsec_nanos())).min(i64::MAX as u64) as i64
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, duration: Duration) -> Time {
        Time(self.0.saturating_add(nanos(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;

    fn sub(self, duration: Duration) -> Time {
        Time(self.0.saturating_sub(nanos(duration)))
    }
}
