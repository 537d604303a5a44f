use std::fmt;

use jiff::SignedDuration;
use jiff::civil::Time;

/// The daily interval, in the store's time zone, during which staff requests are rejected. It may span
/// midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BackupWindow {
    pub begin: Time,
    pub end: Time,
}

impl BackupWindow {
    pub fn contains(&self, now: Time) -> bool {
        get_wrapping_duration(self.begin, now) < get_wrapping_duration(self.begin, self.end)
    }

    /// Returns the duration from `now` until the window next begins.
    pub fn get_time_until_begin(&self, now: Time) -> SignedDuration {
        get_wrapping_duration(now, self.begin)
    }
}

fn get_wrapping_duration(from: Time, to: Time) -> SignedDuration {
    let duration = from.duration_until(to);
    if duration.is_negative() { duration + SignedDuration::from_hours(24) } else { duration }
}

impl fmt::Display for BackupWindow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} - {}", self.begin, self.end)
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::time;

    use super::*;

    #[test]
    fn window_can_span_midnight() {
        let window = BackupWindow { begin: time(23, 30, 0, 0), end: time(0, 30, 0, 0) };
        let results = [(23, 29), (23, 30), (0, 29), (0, 30)].map(|(h, m)| window.contains(time(h, m, 0, 0)));
        assert_eq!(results, [false, true, true, false]);
        assert_eq!(window.get_time_until_begin(time(23, 10, 0, 0)), SignedDuration::from_mins(20));
    }
}
