//! Ways to change one item of a YAML list and keep every other byte. Each is a guess that the caller must verify.

use std::ops::Range;

use granit_parser::{Scanner, StrInput, TokenType};
use serde_json::Value;

/// Turns a `null` that stood for the empty list into a comment, so that it can come back.
const WAS_EMPTY: &str = "# when empty: ";

pub(super) struct List<'a> {
    text: &'a str,
    newline: &'static str,
    layout: Layout,
}

enum Layout {
    /// Each item is whole lines, without the last line break.
    Block {
        indent: usize,
        items: Vec<Range<usize>>,
    },
    /// `inside` is just past the bracket.
    Flow {
        inside: usize,
        items: Vec<Range<usize>>,
        commas: Vec<usize>,
    },
    Null {
        word: Range<usize>,
    },
}

impl<'a> List<'a> {
    pub fn locate(text: &'a str) -> Option<Self> {
        let tokens = tokens(first_document(text))?;
        let is_node = |token: &TokenType| {
            matches!(token, TokenType::BlockSequenceStart | TokenType::FlowSequenceStart | TokenType::Scalar(..))
        };
        let mut tokens = tokens.into_iter().skip_while(|(_, token)| !is_node(token));
        let layout = match tokens.next() {
            Some((bracket, TokenType::FlowSequenceStart)) => flow_layout(bracket.start + 1, tokens),
            Some((word, TokenType::Scalar(..))) => Layout::Null { word },
            _ => block_layout(first_document(text)),
        };
        Some(Self { text, newline: if text.contains("\r\n") { "\r\n" } else { "\n" }, layout })
    }

    /// Texts that may hold `item` as the last one.
    pub fn appended(&self, item: &Value) -> Vec<String> {
        let guesses = match &self.layout {
            Layout::Block { indent, items } => {
                let after_last = items.last().map(|last| last.end);
                let slots = [Some(first_document(self.text).len()), after_last];
                slots.into_iter().map(|at| self.with_lines(at?, &self.block(item, *indent)?)).collect()
            }
            Layout::Flow { inside, items, .. } => vec![match items.last() {
                Some(last) => self.splice(last.end..last.end, &format!(",{}{item}", self.gap_before(last.start))),
                None => self.splice(*inside..*inside, &item.to_string()),
            }],
            Layout::Null { word } => {
                let hidden = self.splice(word.start..word.start, WAS_EMPTY);
                return hidden.as_deref().and_then(List::locate).map(|list| list.appended(item)).unwrap_or_default();
            }
        };
        guesses.into_iter().flatten().collect()
    }

    /// A text that may hold `item` as the first one, for a list whose end cannot take it.
    pub fn prepended(&self, item: &Value) -> Option<String> {
        let Layout::Block { indent, items } = &self.layout else { return None };
        self.with_lines(items.first()?.start, &self.block(item, *indent)?)
    }

    pub fn replaced(&self, index: usize, item: &Value) -> Option<String> {
        match &self.layout {
            Layout::Block { indent, items } => self.splice(items.get(index)?.clone(), &self.block(item, *indent)?),
            Layout::Flow { items, .. } => self.splice(items.get(index)?.clone(), &item.to_string()),
            Layout::Null { .. } => None,
        }
    }

    pub fn removed(&self, index: usize) -> Option<String> {
        match &self.layout {
            Layout::Block { items, .. } => {
                let rest = self.without_lines(items.get(index)?.clone())?;
                Some(if items.len() == 1 { rest.replacen(WAS_EMPTY, "", 1) } else { rest })
            }
            Layout::Flow { items, commas, .. } => self.without_flow_item(items, commas, index),
            Layout::Null { .. } => None,
        }
    }

    fn without_flow_item(&self, items: &[Range<usize>], commas: &[usize], index: usize) -> Option<String> {
        let item = items.get(index)?.clone();
        let previous = index.checked_sub(1);
        let (gap, whole) = match (previous.and_then(|i| items.get(i)), items.get(index + 1)) {
            (Some(before), _) => (before.end..item.start, Some(before.end..item.end)),
            (None, Some(after)) => (item.end..after.start, Some(item.start..after.start)),
            (None, None) => (0..0, None),
        };
        if let Some(whole) = whole
            && !self.text.get(gap)?.contains('#')
        {
            return self.splice(whole, "");
        }
        let comma = commas.get(previous.unwrap_or(index)).copied();
        let kept = |(at, _): &(usize, char)| !item.contains(at) && Some(*at) != comma;
        Some(self.text.char_indices().filter(kept).map(|(_, c)| c).collect())
    }

    /// `at` is the start or the end of a line. A text with no final line break gets none.
    fn with_lines(&self, at: usize, lines: &str) -> Option<String> {
        let newline = self.newline;
        let lines = match self.text.get(..at)? {
            _ if self.text.is_empty() => lines.to_owned(),
            before if before.is_empty() || before.ends_with('\n') => format!("{lines}{newline}"),
            _ => format!("{newline}{lines}"),
        };
        self.splice(at..at, &lines)
    }

    fn without_lines(&self, lines: Range<usize>) -> Option<String> {
        let (before, after) = (self.text.get(..lines.start)?, self.text.get(lines.end..)?);
        Some(match after.strip_prefix("\r\n").or(after.strip_prefix('\n')) {
            Some(after) => format!("{before}{after}"),
            None => format!("{}{after}", before.strip_suffix("\r\n").or(before.strip_suffix('\n')).unwrap_or(before)),
        })
    }

    fn block(&self, item: &Value, indent: usize) -> Option<String> {
        let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
        let yaml = serde_saphyr::to_string_with_options(&[item].as_slice(), options).ok()?;
        Some(yaml.lines().map(|line| format!("{:indent$}{line}", "")).collect::<Vec<_>>().join(self.newline))
    }

    /// The space that lines a new flow item up with the one at `start`.
    fn gap_before(&self, start: usize) -> String {
        match self.text.get(..start).and_then(|before| before.rsplit_once('\n')) {
            Some((_, indent)) if indent.trim().is_empty() => format!("{}{indent}", self.newline),
            _ => " ".to_owned(),
        }
    }

    fn splice(&self, range: Range<usize>, with: &str) -> Option<String> {
        Some(format!("{}{with}{}", self.text.get(..range.start)?, self.text.get(range.end..)?))
    }
}

/// The text up to the end of its first YAML document. The authenticator reads no further.
pub(super) fn first_document(text: &str) -> &str {
    let (mut end, mut has_begun) = (0, false);
    for line in text.split_inclusive('\n') {
        let first_word = line.split([' ', '\t', '\r', '\n']).next();
        if has_begun && matches!(first_word, Some("---" | "...")) {
            break;
        }
        let content = line.trim_start_matches('\u{feff}').trim();
        has_begun |= !content.is_empty() && !content.starts_with(['#', '%']);
        end += line.len();
    }
    text.get(..end).unwrap_or(text)
}

fn tokens(text: &str) -> Option<Vec<(Range<usize>, TokenType<'_>)>> {
    let mut tokens = Vec::new();
    for token in Scanner::new(StrInput::new(text)) {
        let (span, token) = token.ok()?.into_parts();
        if !matches!(token, TokenType::Comment(_) | TokenType::Key) {
            let range = span.byte_range().unwrap_or_default();
            // The span of punctuation may take in the blanks and the comment that follow it.
            let is_end = matches!(token, TokenType::FlowMappingEnd | TokenType::FlowSequenceEnd);
            tokens.push((if is_end { range.start..range.start + 1 } else { range }, token));
        }
    }
    Some(tokens)
}

fn flow_layout<'t>(inside: usize, tokens: impl Iterator<Item = (Range<usize>, TokenType<'t>)>) -> Layout {
    let (mut items, mut commas) = (Vec::new(), Vec::new());
    let mut item: Option<Range<usize>> = None;
    let mut depth = 0_usize;
    for (range, token) in tokens {
        match token {
            TokenType::FlowSequenceEnd if depth == 0 => break,
            TokenType::FlowEntry if depth == 0 => {
                items.extend(item.take());
                commas.push(range.start);
                continue;
            }
            TokenType::FlowSequenceStart | TokenType::FlowMappingStart => depth += 1,
            TokenType::FlowSequenceEnd | TokenType::FlowMappingEnd => depth = depth.saturating_sub(1),
            _ => {}
        }
        item = Some(item.map_or(range.start, |item| item.start)..range.end);
    }
    items.extend(item);
    Layout::Flow { inside, items, commas }
}

/// An item runs from its dash to its last line of content, so the comments between items belong to none.
fn block_layout(text: &str) -> Layout {
    let mut indent = None;
    let mut items: Vec<Range<usize>> = Vec::new();
    let mut next = 0;
    for whole_line in text.split_inclusive('\n') {
        let line = whole_line.trim_end_matches(['\r', '\n']).trim_start_matches('\u{feff}');
        let end = next + whole_line.trim_end_matches(['\r', '\n']).len();
        next += whole_line.len();
        let content = line.trim_start();
        let column = line.len() - content.len();
        let has_dash = content.split_whitespace().next() == Some("-");
        if has_dash && *indent.get_or_insert(column) == column {
            items.push(end - line.len()..end);
        } else if let Some(item) = items.last_mut()
            && !(content.is_empty() || content.starts_with('#'))
        {
            item.end = end;
        }
    }
    Layout::Block { indent: indent.unwrap_or(0), items }
}
