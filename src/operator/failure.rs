//! An error's type decides its reason, and whether it is waited out or reported at once.

use tokio::time::Instant;

use crate::status::Streak;

/// Counts an object's failures in a row.
#[derive(Default)]
pub struct Failures(Option<(u32, Instant)>);

impl Failures {
    pub fn add(&mut self) -> Streak {
        let (count, since) = self.0.unwrap_or((0, Instant::now()));
        self.0 = Some((count.saturating_add(1), since));
        Streak { count, lasted: since.elapsed() }
    }

    pub fn clear(&mut self) {
        self.0 = None;
    }

    pub fn any(&self) -> bool {
        self.0.is_some()
    }
}
