//! EKS bearer tokens, signed again well before they lapse.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use http::HeaderValue;
use tokio::sync::Mutex;
use tokio::time::Instant;

/// A token lasts 15 minutes (AUTH-16), but no longer than the AWS session that signed it.
pub(super) const KEPT_FOR: Duration = Duration::from_secs(60);

/// Signs a new EKS bearer token, or says why it cannot. The client keeps each token for a minute.
pub type TokenSource = Arc<dyn Fn() -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

pub(super) struct Tokens {
    source: TokenSource,
    current: Mutex<Option<(HeaderValue, Instant)>>,
}

impl Tokens {
    pub fn new(source: TokenSource) -> Self {
        Self { source, current: Mutex::new(None) }
    }

    pub async fn header(&self, now: Instant) -> Result<HeaderValue, String> {
        let mut current = self.current.lock().await;
        if let Some((header, _)) = current.as_ref().filter(|(_, signed)| now.duration_since(*signed) < KEPT_FOR) {
            return Ok(header.clone());
        }
        let token = (self.source)().await?;
        let mut header = HeaderValue::try_from(format!("Bearer {token}")).map_err(|error| error.to_string())?;
        header.set_sensitive(true);
        *current = Some((header.clone(), now));
        Ok(header)
    }
}
