//! When the groups of one cluster may be disrupted.

use cronexpr::Crontab;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::macros::api_struct;
use super::settings::DURATION;
use super::{Approval, FieldError, TargetCluster};

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DisruptionPolicy {
    pub max_groups: i32,
    /// When disruptive changes may start. With no windows, they may start at any time.
    pub windows: Vec<Window>,
    pub approval: Approval,
}

impl Default for DisruptionPolicy {
    fn default() -> Self {
        Self { max_groups: 1, windows: Vec::new(), approval: Approval::Automatic }
    }
}

impl From<&TargetCluster> for DisruptionPolicy {
    fn from(cluster: &TargetCluster) -> Self {
        let given = &cluster.spec.disruption;
        Self {
            max_groups: given.max_groups.unwrap_or(Self::default().max_groups),
            windows: given.windows.clone(),
            approval: given.approval,
        }
    }
}

api_struct! {
    #[derive(Eq)]
    #[schemars(extend("required" = ["schedule", "duration"]))]
    pub struct Window {
        /// When the window opens, as five cron fields, such as "0 2 * * SAT".
        #[schemars(length(max = 256))]
        pub schedule: String,
        /// How long it stays open, such as 4h.
        #[schemars(pattern(DURATION), length(min = 2), example = &"4h")]
        pub duration: String,
        /// An IANA time zone, such as Europe/Berlin. Default: UTC.
        #[schemars(length(max = 64))]
        pub time_zone: Option<String>,
    }
}

impl Window {
    /// A window that does not parse is never open.
    pub fn is_open(&self, now: Timestamp) -> bool {
        let Ok((_, duration)) = self.parse() else { return false };
        let opening = now.checked_sub(duration).ok().and_then(|earliest| self.next_opening(earliest));
        opening.is_some_and(|opening| opening <= now)
    }

    /// The first opening after `now`.
    pub fn next_opening(&self, now: Timestamp) -> Option<Timestamp> {
        let (schedule, _) = self.parse().ok()?;
        let next = schedule.find_next(now).ok()?.timestamp();
        Some(self.skipped_opening(now, next).unwrap_or(next))
    }

    /// A window whose start the clocks jump over opens when they jump.
    fn skipped_opening(&self, after: Timestamp, before: Timestamp) -> Option<Timestamp> {
        let zone = TimeZone::get(self.time_zone.as_deref()?).ok()?;
        // Local times are handled as if they were in UTC, where none is skipped.
        let (schedule, _) = Self { time_zone: None, ..self.clone() }.parse().ok()?;
        let local = |at: Timestamp| zone.to_datetime(at).to_zoned(TimeZone::UTC).ok().map(|local| local.timestamp());
        let skips_a_start = |jump: Timestamp| {
            let last_before = local(jump.checked_sub(SignedDuration::from_secs(1)).ok()?)?;
            Some(schedule.find_next(last_before).ok()?.timestamp() < local(jump)?)
        };
        let mut jumps = zone.following(after).map(|jump| jump.timestamp()).take_while(|jump| *jump < before);
        jumps.find(|jump| skips_a_start(*jump) == Some(true))
    }

    /// An error's field is relative to the window.
    pub fn parse(&self) -> Result<(Crontab, SignedDuration), FieldError> {
        let zone = self.time_zone.as_deref().unwrap_or("UTC");
        if TimeZone::get(zone).is_err() {
            let fix = "use an IANA name such as Europe/Berlin";
            return Err(FieldError::new("timeZone", format!("{zone:?} is not a time zone"), fix));
        }
        let five_fields = self.schedule.is_ascii() && self.schedule.split_whitespace().count() == 5;
        let schedule = five_fields.then(|| format!("{} {zone}", self.schedule.to_uppercase()));
        let schedule = schedule.and_then(|text| cronexpr::parse_crontab(&text).ok()).ok_or_else(|| {
            let fix = "give minute, hour, day, month and weekday, as in \"0 2 * * SAT\"";
            FieldError::new("schedule", format!("{:?} is not a cron schedule", self.schedule), fix)
        })?;
        let duration = self.duration.parse().ok().filter(SignedDuration::is_positive).ok_or_else(|| {
            FieldError::new("duration", format!("{:?} is not a length of time", self.duration), "write it like 4h")
        })?;
        Ok((schedule, duration))
    }
}
