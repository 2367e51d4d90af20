#![no_main]

use adam_app::options::ShockSpec;
use adam_core::time::{Period, parse_datetime};
use adam_fuzz::WORLD;
use adam_model::scenario::ScenarioSpan;

// The input is `PERIOD|START|END`, or a what-if shock, which may also contain periods.
libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(shock) = text.parse::<ShockSpec>() {
        assert!(shock.to_string().parse::<ShockSpec>().is_ok(), "{shock}");
    }
    let mut parts = text.split('|');
    let Some(Ok(timestep)) = parts.next().map(str::parse::<Period>) else {
        return;
    };
    assert_eq!(timestep.to_string().parse(), Ok(timestep));
    let mut datetimes = parts.flat_map(parse_datetime);
    let Some(start) = datetimes.next() else {
        return;
    };
    let later = timestep.add_to_datetime(start, 3);
    assert!(later.is_none_or(|later| later >= start));
    let earlier = timestep.subtract_from_date(start.date());
    assert!(earlier.is_none_or(|earlier| earlier <= start.date()));
    let Some(end) = datetimes.next() else { return };
    let span = ScenarioSpan {
        start,
        end,
        timestep,
    };
    if let Ok(calendar) = span.build_calendar(&WORLD) {
        assert!(calendar.get_date(calendar.get_last_step()) <= end);
    }
});
