//! Finds where a file binds a name to a parameter or a local variable. Such a name hides an import, a member or
//! a global name, whether or not its type is stated.
//!
//! If a scope is in doubt, it is taken to be the wider one. A mistake then leaves a name unresolved, instead
//! of resolving it to the wrong code.

use std::collections::HashMap;

use super::{
    language::Language,
    patterns::{self, text_of},
    structure::is_one_of,
    tokens::{self, Token},
};
use crate::outline::SourceFile;

/// The maximum number of tokens between a list of parameters and its function's body.
const MAX_RETURN_TYPE_TOKENS: usize = 24;
/// The keywords before brackets that look like a list of parameters, because a block follows them.
const CONTROL_KEYWORDS: &str =
    "if elseif while for foreach switch with synchronized lock using use try await";

/// One place where a name is bound.
#[derive(Clone, Copy)]
pub(super) struct Binding {
    pub(super) line: u32,
    pub(super) scope: Scope,
}

/// The lines that see a [`Binding`]. Each variant has a line of the statement that binds the name.
#[derive(Clone, Copy)]
pub(super) enum Scope {
    /// The line, and the lines that are indented below it, as for a parameter.
    Below(u32),
    /// The block around the line, as for `let`.
    Block(u32),
    /// The function around the line, as for an assignment in Python.
    Function(u32),
}

/// Returns the bindings of each name in `source`, in the order of their lines.
pub(super) fn read(source: &SourceFile, language: Language) -> HashMap<String, Vec<Binding>> {
    let mut reader = Reader { language, found: HashMap::new() };
    if language != Language::Other {
        reader.visit(&tokens::read(source.text(), language), None);
    }
    reader.found.values_mut().for_each(|bindings| bindings.sort_by_key(|it| it.line));
    reader.found
}

struct Reader {
    language: Language,
    found: HashMap<String, Vec<Binding>>,
}

/// A token, and the others between the same pair of brackets.
#[derive(Clone, Copy)]
struct Place<'t> {
    before: &'t [Token<'t>],
    token: &'t Token<'t>,
    after: &'t [Token<'t>],
    bracket: Option<&'t Token<'t>>,
}

impl Reader {
    /// Reads `tokens`, which are the content of `bracket` or else the whole file.
    fn visit(&mut self, tokens: &[Token<'_>], bracket: Option<&Token<'_>>) {
        for (index, token) in tokens.iter().enumerate() {
            let at =
                Place { before: &tokens[..index], token, after: &tokens[index + 1..], bracket };
            match self.language {
                Language::Python => self.python(at),
                Language::Rust => self.rust(at),
                Language::Go => self.go(at),
                Language::Script => self.script(at),
                Language::Ruby => self.ruby(at),
                Language::Php => self.php(at),
                _ => self.java_or_c(at),
            }
            self.visit(&token.inner, Some(token));
        }
    }

    fn python(&mut self, at: Place<'_>) {
        let line = at.token.line;
        match (at.token.text, at.bracket) {
            ("def", _) => self.bind_parameters(at.until(":"), line),
            ("lambda", _) => self.bind(at.until(":"), Scope::Below(line)),
            ("for", Some(comprehension)) => {
                self.bind(at.until("in"), Scope::Below(comprehension.line));
            }
            ("for", None) => self.bind_in_header(at.until("in"), line),
            ("as", _) => self.bind_in_header(at.after.get(..1).unwrap_or_default(), line),
            ("case", None)
                if at.token.starts_a_line && text_of(at.rest_of_line().last()) == ":" =>
            {
                self.bind_in_header(at.until(": if"), line);
            }
            (":=", _) => self.bind(at.previous(), Scope::Function(line)),
            ("=", None) => self.bind(at.assigned(), Scope::Function(line)),
            _ => {}
        }
    }

    fn rust(&mut self, at: Place<'_>) {
        let line = at.token.line;
        match at.token.text {
            "fn" => self.bind_parameters(at.until("{ ; ="), line),
            "let" => self.bind(at.until("= ;"), at.block()),
            "for" => self.bind(at.until("in"), Scope::Below(line)),
            "|" if at.opens_a_closure() => self.bind(at.until("|"), Scope::Below(line)),
            "=>" => {
                let pattern = at.pattern_of_arm();
                self.bind(pattern, Scope::Below(pattern.last().map_or(line, |it| it.line)));
            }
            _ => {}
        }
    }

    fn go(&mut self, at: Place<'_>) {
        match at.token.text {
            "func" => {
                let signature = at.rest_of_line().iter().take_while(|it| it.text != "{");
                for list in signature.filter(|it| it.text == "(") {
                    self.record(patterns::go_variables(&list.inner), Scope::Below(at.token.line));
                }
            }
            "var" | "const" => {
                let list = match at.rest_of_line() {
                    [group, ..] if group.text == "(" => &group.inner,
                    list => list,
                };
                self.record(patterns::go_variables(list), at.block());
            }
            ":=" => self.bind(at.assigned(), at.block()),
            _ => {}
        }
    }

    fn script(&mut self, at: Place<'_>) {
        let line = at.token.line;
        match at.token.text {
            "var" if matches!(at.block(), Scope::Below(_)) => {
                self.bind_in_header(at.declarators(), line);
            }
            "var" => self.bind(at.declarators(), Scope::Function(line)),
            "const" | "let" if text_of(at.before.last()) != "as" => {
                self.bind(at.declarators(), at.block());
            }
            "(" if at.is_parameter_list() => self.bind(&at.token.inner, Scope::Below(line)),
            "=>" if at.is_after_one_parameter() => self.bind(at.previous(), Scope::Below(line)),
            _ => {}
        }
    }

    fn ruby(&mut self, at: Place<'_>) {
        let line = at.token.line;
        match at.token.text {
            "def" | "->" => {
                let signature = at.rest_of_line().split(|it| is_one_of(it.text, "; { do")).next();
                let parameters = match (at.token.text, signature.unwrap_or_default()) {
                    (_, [.., list]) if list.text == "(" => &list.inner,
                    ("def", [_, Token { text: ".", .. }, _, rest @ ..] | [_, rest @ ..]) => rest,
                    (_, parameters) => parameters,
                };
                self.bind(parameters, Scope::Below(line));
            }
            "|" if at.opens_a_closure() => self.bind(at.until("|"), Scope::Below(line)),
            "for" => self.bind_in_header(at.until("in"), line),
            "rescue" => {
                let error = at.rest_of_line().split(|it| it.text == "=>").nth(1);
                self.bind(error.unwrap_or_default(), Scope::Function(line));
            }
            "=" if text_of(at.bracket) != "(" => self.bind(at.assigned(), Scope::Function(line)),
            _ => {}
        }
    }

    fn php(&mut self, at: Place<'_>) {
        let line = at.token.line;
        match at.token.text {
            "(" if at.is_parameter_list() => self.bind(&at.token.inner, Scope::Below(line)),
            "as" if text_of(at.bracket) == "(" => self.bind(at.rest_of_line(), Scope::Below(line)),
            _ => {}
        }
    }

    fn java_or_c(&mut self, at: Place<'_>) {
        let (line, inner) = (at.token.line, &at.token.inner);
        let arrow = if self.language == Language::Java { "->" } else { "=>" };
        let is_untyped = || inner.iter().skip(1).step_by(2).all(|it| it.text == ",");
        match at.token.text {
            "(" if text_of(at.after.first()) == arrow && is_untyped() => {
                self.bind(inner, Scope::Below(line));
            }
            "(" if at.is_parameter_list() || text_of(at.after.first()) == arrow => {
                self.record(patterns::typed_variables(inner, true), Scope::Below(line));
            }
            // `var (a, b)` of C# and `auto [a, b]` of C++.
            "(" | "[" if is_one_of(text_of(at.before.last()), "var auto") => {
                self.bind(inner, Scope::Block(line));
            }
            "(" | "{" => {
                for name in patterns::typed_variables(inner, false) {
                    self.record(vec![name], Scope::Block(name.line));
                }
            }
            text if text == arrow && at.is_after_one_parameter() => {
                self.bind(at.previous(), Scope::Below(line));
            }
            _ => {}
        }
    }

    /// Binds the parameters in the round brackets of `signature`, which starts on `line`.
    fn bind_parameters(&mut self, signature: &[Token<'_>], line: u32) {
        for list in signature.iter().filter(|it| it.text == "(") {
            self.bind(&list.inner, Scope::Below(line));
        }
    }

    /// Binds the variables of a statement such as Python's `for`. They outlast the statement, and hide other
    /// names even if the statement is not in a function.
    fn bind_in_header(&mut self, pattern: &[Token<'_>], line: u32) {
        self.bind(pattern, Scope::Below(line));
        self.bind(pattern, Scope::Function(line));
    }

    fn bind(&mut self, pattern: &[Token<'_>], scope: Scope) {
        self.record(patterns::variables(pattern, self.language), scope);
    }

    fn record(&mut self, names: Vec<&Token<'_>>, scope: Scope) {
        for &Token { text, line, .. } in names {
            self.found.entry(text.into()).or_default().push(Binding { line, scope });
        }
    }
}

// Each search below stops at the next token with the same text, so that a file is read in linear time.
impl<'t> Place<'t> {
    /// Returns the tokens up to the first of the space-separated `ends`, or none if no such token follows.
    fn until(&self, ends: &str) -> &'t [Token<'t>] {
        let is_end = |it: &Token<'_>| is_one_of(it.text, ends);
        let end = self.after.iter().position(|it| is_end(it) || it.text == self.token.text);
        end.filter(|end| is_end(&self.after[*end])).map_or(&[], |end| &self.after[..end])
    }

    /// Returns the tokens of a JavaScript declaration, such as `a = 1, b`, that follow its keyword.
    fn declarators(&self) -> &'t [Token<'t>] {
        let mut previous = ",";
        let end = self.after.iter().position(|it| {
            let is_next_statement = it.starts_a_line && previous != ",";
            previous = it.text;
            is_next_statement || is_one_of(it.text, "; of in const let var")
        });
        &self.after[..end.unwrap_or(self.after.len())]
    }

    /// Returns the scope of a declaration that starts with this token. Brackets that open on the same line,
    /// as in `for (let a of b)`, have no indented lines of their own.
    fn block(&self) -> Scope {
        match self.bracket {
            Some(bracket) if bracket.line == self.token.line => Scope::Below(bracket.line),
            _ => Scope::Block(self.token.line),
        }
    }

    fn previous(&self) -> &'t [Token<'t>] {
        &self.before[self.before.len().saturating_sub(1)..]
    }

    /// Returns the left side of an assignment.
    fn assigned(&self) -> &'t [Token<'t>] {
        let is_outside = |it: &Token<'_>| {
            it.text == self.token.text || is_one_of(it.text, "; if for else switch case def")
        };
        let start = self.before.iter().rposition(|it| it.starts_a_line || is_outside(it));
        &self.before[start.map_or(0, |at| at + usize::from(is_outside(&self.before[at])))..]
    }

    /// Returns the pattern before the `=>` of an arm of a Rust `match`, without its guard.
    fn pattern_of_arm(&self) -> &'t [Token<'t>] {
        let start = self.before.iter().rposition(|it| matches!(it.text, "," | "=>" | ";"));
        let arm = match &self.before[start.map_or(0, |at| at + 1)..] {
            // The block of the previous arm needs no comma.
            [block, arm @ ..] if block.text == "{" => arm,
            arm => arm,
        };
        arm.split(|it| it.text == "if").next().unwrap_or_default()
    }

    /// Returns whether a `|` starts the parameters of a closure, and is not an operator.
    fn opens_a_closure(&self) -> bool {
        self.before.last().is_none_or(|it| is_one_of(it.text, ", ; = => : & move async return do"))
    }

    /// Returns whether the arrow follows a parameter without brackets, and not a return type or a case.
    fn is_after_one_parameter(&self) -> bool {
        match self.before {
            [.., list, colon, _] if list.text == "(" && colon.text == ":" => false,
            [.., other, _] if matches!(other.text, "." | "|") => false,
            [.., other, name] if other.is_word() && !name.starts_a_line => {
                name.is_word() && is_one_of(other.text, "async return yield")
            }
            before => before.last().is_some_and(Token::is_word),
        }
    }

    /// Returns whether a function's body follows these round brackets.
    fn is_parameter_list(&self) -> bool {
        let is_body = |it: &Token<'_>| matches!(it.text, "{" | "=>");
        let has_body = match self.after {
            [next, ..] if is_body(next) => true,
            [next, rest @ ..]
                if is_one_of(next.text, ": const noexcept override throws use where") =>
            {
                let mut rest = rest.iter().take(MAX_RETURN_TYPE_TOKENS);
                rest.find(|it| is_body(it) || it.starts_a_line || it.text == ";")
                    .is_some_and(is_body)
            }
            _ => false,
        };
        has_body && !is_one_of(text_of(self.before.last()), CONTROL_KEYWORDS)
    }

    fn rest_of_line(&self) -> &'t [Token<'t>] {
        let is_end = |it: &Token<'_>| it.starts_a_line || it.text == self.token.text;
        &self.after[..self.after.iter().position(is_end).unwrap_or(self.after.len())]
    }
}
