//! Times as people write them.

use anyhow::{Result, bail};
use clap::Args;
use jiff::civil::{Date, DateTime, Time};
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime};

/// The seconds since the Unix epoch that a time stands for: all of a day, all of a minute, or one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    pub first: i64,
    pub last: i64,
}

/// For a report that is kept by UTC days.
#[derive(Args)]
pub struct Days {
    /// The first UTC day, such as 2026-03-01, yesterday or 30days
    #[arg(long, value_parser = Moment::parse_in_utc, value_name = "DAY")]
    since: Option<Moment>,
    /// The last UTC day
    #[arg(long, value_parser = Moment::parse_in_utc, value_name = "DAY")]
    until: Option<Moment>,
}

impl Days {
    pub fn bounds(&self) -> Result<[Option<String>; 2]> {
        bounds(self.since, self.until)
    }
}

/// As the API's `since` and `until`.
pub fn bounds(since: Option<Moment>, until: Option<Moment>) -> Result<[Option<String>; 2]> {
    let since = since.map(|moment| moment.first);
    let until = until.map(|moment| moment.last);
    if since.zip(until).is_some_and(|(since, until)| since > until) {
        bail!("--since is later than --until");
    }
    Ok([since, until].map(|seconds| seconds.map(|seconds| seconds.to_string())))
}

impl Moment {
    /// One with no offset is in this machine's zone.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_at(text, &ZonedDateTime::now())
    }

    fn parse_in_utc(text: &str) -> Result<Self> {
        Self::parse_at(
            text,
            &Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC),
        )
    }

    fn parse_at(text: &str, now: &ZonedDateTime) -> Result<Self> {
        let text = text.trim().to_ascii_lowercase();
        let text = text
            .replace("yesterday", &now.date().yesterday()?.to_string())
            .replace("today", &now.date().to_string());
        let zone = now.time_zone();
        let (start, length) = if text == "now" {
            (now.timestamp(), 1.second())
        } else if text.len() == 10
            && let Ok(seconds) = text.parse()
        {
            (Timestamp::from_second(seconds)?, 1.second())
        } else if !text.contains(':')
            && let Ok(ago) = text.trim_end_matches("ago").trim_end().parse::<Span>()
        {
            (now.checked_sub(ago.abs())?.timestamp(), 1.second())
        } else if let Ok(exact) = text.parse::<Timestamp>() {
            (exact, 1.second())
        } else if text.len() == 10
            && let Ok(date) = text.parse::<Date>()
        {
            (date.to_zoned_datetime(zone.clone())?.timestamp(), 1.day())
        } else if text.contains(':')
            && let Ok(local) = local_time(&text, now)
        {
            let has_seconds = text.matches(':').count() > 1;
            (
                zone.to_timestamp(local)?,
                if has_seconds { 1.second() } else { 1.minute() },
            )
        } else {
            bail!(
                "write a time as 2h, 10:42, yesterday, 2026-03-01, '2026-03-01 10:42' or 2026-03-01T10:42:00Z"
            );
        };
        let end = start.to_zoned_datetime(zone.clone()).checked_add(length)?;
        Ok(Self {
            first: start.as_second(),
            last: end.timestamp().as_second() - 1,
        })
    }
}

/// A time with no date is the latest such that has come.
fn local_time(text: &str, now: &ZonedDateTime) -> Result<DateTime> {
    if let Ok(with_date) = text.parse() {
        return Ok(with_date);
    }
    let format = if text.matches(':').count() > 1 {
        "%H:%M:%S"
    } else {
        "%H:%M"
    };
    let time = Time::strptime(format, text)?;
    let date = if time <= now.time() {
        now.date()
    } else {
        now.date().yesterday()?
    };
    Ok(date.to_datetime(time))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn now() -> ZonedDateTime {
        "2026-03-04T12:00:00+02:00[+02:00]".parse().unwrap()
    }

    #[test]
    fn each_form_stands_for_its_own_stretch() {
        for (text, first, seconds) in [
            ("2h", "2026-03-04T08:00:00Z", 1),
            ("90 minutes ago", "2026-03-04T08:30:00Z", 1),
            ("30days", "2026-02-02T10:00:00Z", 1),
            ("10:42", "2026-03-04T08:42:00Z", 60),
            ("9:05", "2026-03-04T07:05:00Z", 60),
            ("10:42:07", "2026-03-04T08:42:07Z", 1),
            ("23:30", "2026-03-03T21:30:00Z", 60),
            ("Yesterday", "2026-03-02T22:00:00Z", 86_400),
            ("yesterday 10:42", "2026-03-03T08:42:00Z", 60),
            ("2026-03-01", "2026-02-28T22:00:00Z", 86_400),
            ("2026-03-01 10:42", "2026-03-01T08:42:00Z", 60),
            ("2026-03-01T10:42:00Z", "2026-03-01T10:42:00Z", 1),
            ("2026-03-01T10:42:00-05:00", "2026-03-01T15:42:00Z", 1),
            ("1772361720", "2026-03-01T10:42:00Z", 1),
        ] {
            let first = first.parse::<Timestamp>().unwrap().as_second();
            assert_eq!(
                Moment::parse_at(text, &now()).unwrap(),
                Moment {
                    first,
                    last: first + seconds - 1
                },
                "{text}"
            );
        }
    }

    #[test]
    fn what_could_mean_two_things_is_refused() {
        for text in [
            "03/04/2026",
            "10",
            "10:42 pm",
            "10:42 utc",
            "10:42+05:00",
            "2026-03",
            "1772361720000",
            "",
        ] {
            assert!(Moment::parse_at(text, &now()).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_time_of_day_is_within_the_last_day(hour in 0..24, minute in 0..60) {
            let moment = Moment::parse_at(&format!("{hour:02}:{minute:02}"), &now()).unwrap();
            prop_assert!((0..86_400).contains(&(now().timestamp().as_second() - moment.first)));
        }
    }
}
