//! The flag that says which drover a command speaks for.

const MAX_LENGTH: usize = 63;

#[derive(Debug, clap::Args)]
pub struct Owner {
    /// The operator's id in ownership tags; each live management cluster needs its own
    #[arg(long = "owner-id", id = "owner_id", default_value = "drover", value_name = "ID", value_parser = parse)]
    pub id: String,
}

fn parse(text: &str) -> Result<String, String> {
    let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if plain && (1..=MAX_LENGTH).contains(&text.len()) {
        Ok(text.to_owned())
    } else {
        Err(format!("use 1 to {MAX_LENGTH} letters, digits, dots, dashes and underscores"))
    }
}
