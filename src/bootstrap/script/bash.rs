//! Reads bash with tree-sitter. Neither the parser nor the walk of its tree recurses, so nesting cannot overflow the
//! stack.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::{Reading, Runs, is_shell};
use crate::api::Os;
use crate::bootstrap::AL2_SCRIPT;

/// The longest script that is parsed: twice EC2's limit for user data, which only a compressed script exceeds.
const MAX_BYTES: usize = 32 << 10;
/// The parser gives up after reporting progress this often. It is a count and not a time, so that a script is always
/// read the same.
const MAX_PROGRESS_REPORTS: usize = 1_000;
/// Commands that cannot start a kubelet by themselves.
const INERT: &[&str] = &[
    "set", "echo", "printf", "true", "sleep", "mkdir", "touch", "chmod", "chown", "sysctl", "modprobe", "yum", "dnf",
    "date", "exit",
];
/// Commands that run the command named by their arguments.
const WRAPPERS: &[&str] =
    &["sudo", "bash", "sh", "/bin/bash", "/bin/sh", "/usr/bin/bash", "exec", "time", "source", "."];

/// When and where a statement runs.
#[derive(Clone, Copy)]
struct Context {
    runs: Runs,
    /// In a subshell, `exit` does not end the script.
    in_subshell: bool,
}

impl Context {
    fn at_most(self, runs: Runs) -> Self {
        Self { runs: self.runs.max(runs), ..self }
    }

    fn subshell(self) -> Self {
        Self { in_subshell: true, ..self }
    }

    /// The context inside braces, parentheses or `!`. It is followed only where no condition leads to it.
    fn nested(self) -> Self {
        if self.runs == Runs::Always { self } else { self.at_most(Runs::Unknown) }
    }
}

struct Walk<'a> {
    source: &'a str,
    reading: Reading,
    /// The statements still to visit, with the next one last.
    pending: Vec<(Node<'a>, Context)>,
    /// The functions defined so far. A body is taken out at its first call, so recursion ends.
    functions: HashMap<&'a str, Option<Node<'a>>>,
    /// How certain it is that the script gets this far.
    reached: Runs,
}

/// Reads a script. One that is too large or too intricate to parse is opaque.
pub fn read(script: &str) -> Reading {
    // Only ASCII has a meaning in bash, and the grammar's scanner passes characters to C's `isdigit`, which takes no
    // others.
    let source = script.replace(|c: char| !c.is_ascii() || c == '\0', "_");
    let Some(tree) = parse(&source) else { return Reading { opaque: true, ..Reading::default() } };
    // In cloud-config or another language, a line that reads like a command may be mere data.
    let runs = if is_shell(script) { Runs::Always } else { Runs::Sometimes };
    let mut walk = Walk {
        source: &source,
        reading: Reading { opaque: tree.root_node().has_error(), ..Reading::default() },
        pending: vec![(tree.root_node(), Context { runs, in_subshell: false })],
        functions: HashMap::new(),
        reached: Runs::Always,
    };
    while let Some((node, context)) = walk.pending.pop() {
        walk.visit(node, context);
    }
    walk.reading
}

fn parse(source: &str) -> Option<Tree> {
    if source.len() > MAX_BYTES {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut reports = 0;
    let mut limit = |_: &ParseState| {
        reports += 1;
        if reports > MAX_PROGRESS_REPORTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut limit);
    parser.parse_with_options(&mut |at, _| source.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
}

impl<'a> Walk<'a> {
    fn text(&self, node: Node<'a>) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    fn visit(&mut self, node: Node<'a>, context: Context) {
        if self.is_misread(node) {
            self.reached = Runs::Unknown;
            self.reading.opaque = true;
        }
        let context = context.at_most(self.reached);
        let conditional = context.at_most(Runs::Sometimes);
        let unknown = context.at_most(Runs::Unknown);
        self.reading.opaque |= self.is_opaque(node);
        match node.kind() {
            "command" => self.command(node, context),
            "variable_assignment" => {
                self.assignment(node);
                self.queue(node, |_| unknown);
            }
            "program" | "redirected_statement" => self.queue(node, |_| context),
            "list" => self.queue(node, |index| if index == 0 { context } else { conditional }),
            "pipeline" => self.queue(node, |index| if index == 0 { context } else { conditional }.subshell()),
            "compound_statement" | "negated_command" => self.queue(node, |_| context.nested()),
            "subshell" => self.queue(node, |_| context.nested().subshell()),
            "if_statement" | "else_clause" | "do_group" => self.queue(node, |_| conditional),
            // The condition of these comes first, and the body after it.
            "elif_clause" | "while_statement" => {
                self.queue(node, |index| if index == 0 { unknown } else { conditional })
            }
            "for_statement" | "c_style_for_statement" => self.queue(node, |_| conditional),
            "function_definition" => {
                if let Some(name) = node.child_by_field_name("name") {
                    self.functions.insert(self.text(name), node.child_by_field_name("body"));
                }
                self.queue(node, |_| unknown.subshell());
            }
            _ => self.queue(node, |_| unknown),
        }
    }

    /// An assignment in front of a command holds for that command alone.
    fn assignment(&mut self, node: Node<'a>) {
        let field = |name| node.child_by_field_name(name).map(|child| self.text(child).to_owned());
        let (name, value) = (field("name"), field("value"));
        if let Some(name) = name.filter(|_| node.parent().is_none_or(|parent| parent.kind() != "command")) {
            self.reading.assigned.entry(name).or_default().push(value.unwrap_or_default());
        }
    }

    /// The lines of a command at the top of the script, if they hold nothing else but `|| exit` or a comment.
    fn own_lines(&self, command: Node<'a>) -> Option<Range<usize>> {
        let parent = command.parent()?;
        let is_at_top = parent.kind() == "program" || (parent.kind() == "list" && parent.parent()?.kind() == "program");
        let before = self.source.get(..command.start_byte())?.rsplit('\n').next()?.trim();
        let after = self.source.get(command.end_byte()..)?.split('\n').next()?.trim();
        let is_alone =
            before.is_empty() && (after.is_empty() || after.starts_with('#') || after.starts_with("|| exit"));
        (is_at_top && is_alone).then(|| command.start_position().row..command.end_position().row + 1)
    }

    /// Whether the tree is only the parser's guess from this node on.
    fn is_misread(&self, node: Node<'a>) -> bool {
        match node.kind() {
            "program" => false,
            // The grammar ends a here-document at any line that starts with its delimiter. Bash needs the whole line.
            "heredoc_end" => {
                let line_start = node.start_byte().saturating_sub(node.start_position().column);
                let line = self.source.get(line_start..).and_then(|rest| rest.lines().next()).unwrap_or_default();
                line.trim_start_matches('\t') != self.text(node).trim()
            }
            _ => node.has_error(),
        }
    }

    /// Queues the children of a node, each in the context that its position gives it.
    fn queue(&mut self, node: Node<'a>, context_of: impl Fn(usize) -> Context) {
        let mut children: Vec<(Node<'a>, Context)> = Vec::new();
        for child in node.children(&mut node.walk()) {
            if child.is_named() && child.kind() != "comment" {
                children.push((child, context_of(children.len())));
            } else if child.kind() == "&"
                && let Some((_, background)) = children.last_mut()
            {
                *background = background.subshell();
            }
        }
        self.pending.extend(children.into_iter().rev());
    }

    /// Whether a node may do more than its text shows. Only a flat list of simple commands is trusted.
    fn is_opaque(&self, node: Node<'a>) -> bool {
        match node.kind() {
            "declaration_command" => !self.text(node).starts_with("export"),
            "variable_assignment" => self.text(node).contains(char::is_whitespace),
            "redirected_statement" => node.child_by_field_name("body").is_none(),
            // A quoted substitution may be written to a file that is run later.
            "raw_string" | "string" => self.text(node).contains("$(") || self.text(node).contains('`'),
            "command_substitution" | "process_substitution" | "arithmetic_expansion" | "subshell" => true,
            "function_definition" | "negated_command" | "test_command" | "unset_command" => true,
            kind => kind.ends_with("_statement"),
        }
    }

    fn command(&mut self, node: Node<'a>, context: Context) {
        let name = node.child_by_field_name("name").map(|name| self.text(name)).unwrap_or_default();
        if name == "return" && !context.in_subshell {
            self.reached = self.reached.max(Runs::Sometimes);
        }
        if let Some(body) = self.functions.get_mut(name) {
            if context.runs == Runs::Always {
                self.pending.extend(body.take().map(|body| (body, context)));
            }
        } else if name == "exit" && context.runs == Runs::Always && !context.in_subshell {
            self.reading.exits = true;
            self.reached = Runs::Unknown;
        }

        // Arguments are split again, because the one of `bash -c` holds a whole command.
        let arguments: Vec<_> =
            node.children_by_field_name("argument", &mut node.walk()).map(|it| self.text(it)).collect();
        let words = [name].into_iter().chain(arguments).flat_map(str::split_whitespace);
        let is_prefix = |word: &&str| WRAPPERS.contains(word) || word.starts_with('-') || is_assignment(word);
        let mut words = words.map(|word| word.trim_matches(['"', '\''])).skip_while(is_prefix);
        let program = words.next().unwrap_or_default();
        if program == AL2_SCRIPT {
            self.reading.os = Some(Os::Al2);
            self.reading.join_lines = self.own_lines(node).filter(|_| name == AL2_SCRIPT || name == "sudo");
            self.reading.add_join(context.runs);
        } else if program.ends_with("nodeadm") && words.next() == Some("init") {
            self.reading.add_join(context.runs.max(Runs::Sometimes));
        }
        self.reading.opaque |= !INERT.contains(&program);
        self.queue(node, |_| context.at_most(Runs::Unknown));
    }
}

/// Whether an argument of a wrapper such as `sudo` sets a variable.
fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}
