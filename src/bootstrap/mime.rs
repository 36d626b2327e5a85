//! MIME multipart, as cloud-init, nodeadm and EKS's merger read it.

use base64::prelude::{BASE64_STANDARD, Engine};
use mail_builder::headers::content_type::ContentType;
use mail_builder::mime::MimePart;
use mail_parser::{MessageParser, MimeHeaders};

pub(super) const NODE_CONFIG: &str = "application/node.eks.aws";
const SHELL: &str = "text/x-shellscript";
/// RFC 2045's limit for a part that is not encoded.
const MAX_LINE: usize = 998;

/// How cloud-init's formats start, and their types.
const CLOUD_INIT_TYPES: [(&str, &str); 8] = [
    ("#cloud-boothook", "text/cloud-boothook"),
    ("#cloud-config", "text/cloud-config"),
    ("#cloud-config-archive", "text/cloud-config-archive"),
    ("#cloud-config-jsonp", "text/cloud-config-jsonp"),
    ("#include", "text/x-include-url"),
    ("#include-once", "text/x-include-once-url"),
    ("#part-handler", "text/part-handler"),
    ("## template: jinja", "text/jinja2"),
];

/// The type of a text that is in one of cloud-init's own formats. cloud-init ignores case and leading space.
pub(super) fn cloud_init_type(text: &str) -> Option<&'static str> {
    let first_line = text.trim_start().lines().next()?.to_ascii_lowercase();
    let starts_with = |start: &str| {
        first_line.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
    };
    CLOUD_INIT_TYPES.into_iter().find(|(start, _)| starts_with(start)).map(|(_, content_type)| content_type)
}

pub(super) struct Part {
    pub content_type: String,
    pub body: String,
}

impl Part {
    /// A user's text, typed by its first line. cloud-init cannot execute a script that names no interpreter.
    pub fn script(text: &str) -> Self {
        let (content_type, body) = match cloud_init_type(text) {
            Some(content_type) => (content_type, text.to_owned()),
            None if text.starts_with("#!") => (SHELL, text.to_owned()),
            None => (SHELL, format!("#!/bin/bash\n{text}")),
        };
        Self { content_type: content_type.to_owned(), body }
    }

    fn build(&self) -> MimePart<'_> {
        let plain = self.body.bytes().all(|byte| matches!(byte, b'\n' | b'\t' | b' '..=b'~'))
            && self.body.lines().all(|line| line.len() <= MAX_LINE);
        let content_type = ContentType::new(self.content_type.as_str());
        if self.content_type == NODE_CONFIG {
            // nodeadm reads UTF-8 as it is, and not every release decodes base64.
            return MimePart::new(content_type, self.body.as_bytes()).transfer_encoding(if plain {
                "7bit"
            } else {
                "8bit"
            });
        }
        if plain {
            return MimePart::new(content_type, self.body.as_str()).transfer_encoding("7bit");
        }
        // cloud-init garbles 8bit parts, and parsers rewrite line ends.
        let encoded = base64_lines(&self.body);
        MimePart::new(content_type, encoded).transfer_encoding("base64")
    }
}

fn base64_lines(text: &str) -> String {
    const BYTES_PER_LINE: usize = 57;
    let lines = text.as_bytes().chunks(BYTES_PER_LINE).map(|chunk| BASE64_STANDARD.encode(chunk));
    lines.collect::<Vec<_>>().join("\r\n")
}

/// Writes a multipart document, if there is at least one part.
pub(super) fn write(parts: &[Part]) -> Option<String> {
    if parts.is_empty() {
        return None;
    }
    let boundary = delimiter("drover-boundary", |candidate| parts.iter().any(|part| part.body.contains(candidate)));
    let content_type = ContentType::new("multipart/mixed").attribute("boundary", boundary);
    let mut bytes = b"MIME-Version: 1.0\r\n".to_vec();
    MimePart::new(content_type, parts.iter().map(Part::build).collect::<Vec<_>>()).write_part(&mut bytes);
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The first of `stem`, `stem1`, `stem2`, ... that is not taken.
pub(super) fn delimiter(stem: &str, taken: impl Fn(&str) -> bool) -> String {
    let mut candidate = stem.to_owned();
    let mut tries = 0_u64;
    while taken(&candidate) {
        tries += 1;
        candidate = format!("{stem}{tries}");
    }
    candidate
}

/// The decoded leaves, or `None` if the text is not multipart.
pub(super) fn read(text: &str) -> Option<Vec<Part>> {
    let message = MessageParser::default().parse(text.trim_start().as_bytes())?;
    if !message.content_type()?.ctype().eq_ignore_ascii_case("multipart") {
        return None;
    }
    let leaves = message.parts.iter().filter(|part| !part.is_multipart()).map(|part| Part {
        content_type: part.content_type().map_or_else(String::new, |kind| {
            format!("{}/{}", kind.ctype(), kind.subtype().unwrap_or_default()).to_ascii_lowercase()
        }),
        body: String::from_utf8_lossy(part.contents()).into_owned(),
    });
    Some(leaves.collect())
}
