//! Times as people and programs write them. A time without a zone is UTC.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::json::{Fields, Json};
use super::{RecordOptions, Refusal};

/// Which comes first in a date such as 01/02/2024.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// Day, month, year
    Dmy,
    /// Month, day, year
    Mdy,
}

/// A field named `timestamp` must hold a time. One named `date` or `created` may be prose, and is then no time.
pub fn of_record<'a>(
    fields: &Fields<'a>,
    options: &RecordOptions,
    find: impl Fn(&[&str]) -> Option<Json<'a>>,
) -> Result<Option<i64>, Refusal> {
    let declared = match (&options.timestamp, &options.time_field) {
        (Some(time), _) => Some(time.clone()),
        (_, Some(name)) => fields.require(name)?.label(),
        _ => find(&["timestamp"]).and_then(Json::label),
    };
    match declared {
        Some(time) => parse_time(&time, options.date_order).map(Some),
        None if options.time_field.is_some() => Ok(None),
        None => {
            let likely = find(&["date", "created", "created_at", "date_download"]).and_then(Json::label);
            likely.map_or(Ok(None), |time| recognise(time.trim(), options.date_order))
        }
    }
}

/// Seconds since 1970.
pub fn parse_time(text: &str, order: Option<DateOrder>) -> Result<i64, Refusal> {
    recognise(text.trim(), order)?.ok_or_else(|| {
        let shown: String = text.chars().take(40).collect();
        format!("{shown:?} is not a time; write it as 2024-03-01 or 2024-03-01T12:00:00Z, or name another field with --time-field")
    })
}

fn recognise(text: &str, order: Option<DateOrder>) -> Result<Option<i64>, Refusal> {
    match text {
        "infinity" => return Ok(Some(Timestamp::MAX.as_second())),
        "-infinity" => return Ok(Some(Timestamp::MIN.as_second())),
        _ => {}
    }
    if let Some(number) = text.parse::<f64>().ok().filter(|number| number.is_finite()) {
        return Ok(from_number(text, number));
    }
    if let Ok(time) = text.parse::<Timestamp>().or_else(|_| rfc2822::DateTimeParser::new().parse_timestamp(text)) {
        return Ok(Some(time.as_second()));
    }
    let text = text.trim_end_matches("UTC").trim_end_matches("GMT").trim_end_matches('Z').trim_end();
    if let Ok(time) = text.parse() {
        return Ok(in_utc(time));
    }
    let Some((date, clock)) = numeric_date(text, order)?.or_else(|| spelled_date(text)) else { return Ok(None) };
    let clock = clock.trim_start_matches([' ', ',', 'T']);
    let layouts = ["", "%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f %z", "%H:%M:%S%.f %:z"];
    Ok(layouts.iter().find_map(|layout| strtime::parse(layout, clock).ok()).and_then(|clock| {
        let time = date.to_datetime(clock.to_time().unwrap_or(Time::midnight()));
        Some(in_utc(time)? - i64::from(clock.offset().unwrap_or(Offset::UTC).seconds()))
    }))
}

fn in_utc(time: DateTime) -> Option<i64> {
    // Databases write 9999-12-31 for "never", which is a day past the last timestamp.
    let nearest = if time.year() > 0 { Timestamp::MAX } else { Timestamp::MIN };
    Some(Offset::UTC.to_timestamp(time).unwrap_or(nearest).as_second())
}

/// A year, a date or time without separators, or seconds to nanoseconds since 1970.
fn from_number(text: &str, number: f64) -> Option<i64> {
    let padded = match text.len() {
        4 => format!("{text}0101000000"),
        8 => format!("{text}000000"),
        _ => text.into(),
    };
    let is_calendar = padded.len() == 14 && (padded.starts_with("19") || padded.starts_with("20"));
    if let Some(time) = is_calendar.then(|| DateTime::strptime("%Y%m%d%H%M%S", &padded).ok()).flatten() {
        return in_utc(time);
    }
    // Spreadsheets count days from 1899-12-30, and no crawl dates from the first day of 1970.
    if (20_000.0..80_000.0).contains(&number) {
        return Some(((number - 25_569.0) * 86_400.0).round() as i64);
    }
    [1.0, 1e3, 1e6, 1e9]
        .iter()
        .map(|unit| number / unit)
        .find(|seconds| seconds.abs() < 1e11)
        .map(|seconds| seconds as i64)
}

/// Three numbers, and what follows them.
fn numeric_date(text: &str, order: Option<DateOrder>) -> Result<Option<(Date, &str)>, Refusal> {
    let (written, clock) = text.split_at(text.find([' ', 'T', ',']).unwrap_or(text.len()));
    let numbers: Option<Vec<i16>> = written.split(['/', '.', '-']).map(|part| part.parse().ok()).collect();
    let Some(&[first, second, third]) = numbers.as_deref() else { return Ok(None) };
    let date = |year, month: i16, day: i16| Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok();
    let year = match third {
        0..69 => third + 2000,
        69..100 => third + 1900,
        _ => third,
    };
    let found = match (date(year, second, first), date(year, first, second), order) {
        _ if first > 999 => date(first, second, third),
        (day_first, _, Some(DateOrder::Dmy)) => day_first,
        (_, month_first, Some(DateOrder::Mdy)) => month_first,
        (Some(one), Some(other), None) if one != other => {
            return Err(format!(
                "the date {written} could be day first or month first; say which with --date-order dmy or mdy"
            ));
        }
        (day_first, month_first, None) => day_first.or(month_first),
    };
    Ok(found.map(|date| (date, clock)))
}

/// A date with the month's English name, and what follows it.
fn spelled_date(text: &str) -> Option<(Date, &str)> {
    let layouts = [
        "%d %B %Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%b %d, %Y",
        "%B %d %Y",
        "%b %d %Y",
        "%d-%b-%Y",
        "%d-%b-%y",
        "%A, %B %d, %Y",
        "%Y年%m月%d日",
    ];
    layouts.iter().find_map(|layout| {
        let (parsed, length) = strtime::BrokenDownTime::parse_prefix(layout, text).ok()?;
        Some((parsed.to_date().ok().filter(|date| date.year() > 999)?, &text[length..]))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MIDNIGHT: i64 = 1_711_324_800;

    #[test]
    fn the_usual_spellings_agree() {
        let dates = "2024-03-25|2024/03/25|20240325|25/03/2024|3/25/2024|25.03.2024|3/25/24|25 March 2024|Mar 25, 2024|\
                     25-Mar-24|Monday, March 25, 2024|2024年3月25日|45376|1711324800|1711324800000|1711324800.25";
        for date in dates.split('|') {
            assert_eq!(parse_time(date, None), Ok(MIDNIGHT), "{date}");
        }
        let times = "2024-03-25T13:30:00Z|2024-03-25 13:30|2024-03-25T15:30:00+02:00|2024-03-25 13:30:00 UTC|\
                     Mon, 25 Mar 2024 13:30:00 GMT|20240325133000|3/25/2024 1:30 PM|25.03.2024 13:30:00|\
                     2024-03-25 14:30:00 +0100|2024-03-25T13:30:00.123456";
        for time in times.split('|') {
            assert_eq!(parse_time(time, None), Ok(MIDNIGHT + 48_600), "{time}");
        }
    }

    #[test]
    fn an_ambiguous_day_and_month_needs_an_order() {
        assert!(parse_time("01/02/2024", None).unwrap_err().contains("--date-order"));
        assert_eq!(parse_time("01/02/2024", Some(DateOrder::Dmy)), parse_time("2024-02-01", None));
        assert_eq!(parse_time("01/02/2024", Some(DateOrder::Mdy)), parse_time("2024-01-02", None));
        assert!(parse_time("02/30/2024", None).is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn a_written_time_reads_back(second in 100_000_000..3_000_000_000i64) {
            let time = Timestamp::from_second(second).unwrap();
            for layout in ["%s", "%FT%TZ", "%d/%m/%Y %T", "%b %d, %Y %I:%M:%S %p", "%Y%m%d%H%M%S"] {
                prop_assert_eq!(parse_time(&time.strftime(layout).to_string(), Some(DateOrder::Dmy)), Ok(second));
            }
        }
    }
}
