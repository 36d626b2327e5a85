//! User data as EC2 stores it.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::GzDecoder;

/// Far more than 16 KiB of real settings unpacks to.
const MAX_UNPACKED_BYTES: u64 = 1 << 20;

/// Undoes base64, and gzip where it was used. What is not base64 is taken as it is.
pub fn decode(stored: &str) -> String {
    let compact: String = stored.split_ascii_whitespace().collect();
    let Ok(bytes) = BASE64_STANDARD.decode(compact) else { return stored.to_owned() };
    let mut unpacked = Vec::new();
    let is_gzip = GzDecoder::new(bytes.as_slice()).take(MAX_UNPACKED_BYTES).read_to_end(&mut unpacked).is_ok();
    String::from_utf8_lossy(if is_gzip { &unpacked } else { &bytes }).into_owned()
}
