//! The grammar: `or` binds loosest, then `and`, then `not`. Keywords may be in any letter case.

use crate::lexer::{Token, tokenize};
use crate::{Fault, MAX_DEPTH};

/// Boolean logic over leaves. Chains are flat, so that only nesting deepens the tree.
#[derive(Clone, Debug)]
pub(crate) enum Expression<Leaf> {
    Any(Vec<Self>),
    All(Vec<Self>),
    Not(Box<Self>),
    Leaf(Leaf),
}

impl<Leaf> Expression<Leaf> {
    pub(crate) fn evaluate(&self, holds: &impl Fn(&Leaf) -> bool) -> bool {
        match self {
            Self::Any(parts) => parts.iter().any(|part| part.evaluate(holds)),
            Self::All(parts) => parts.iter().all(|part| part.evaluate(holds)),
            Self::Not(inner) => !inner.evaluate(holds),
            Self::Leaf(leaf) => holds(leaf),
        }
    }

    pub(crate) fn try_map<U, E>(
        self,
        map: &mut impl FnMut(Leaf) -> Result<U, E>,
    ) -> Result<Expression<U>, E> {
        let mut each = |parts: Vec<Self>| {
            parts.into_iter().map(|part| part.try_map(map)).collect::<Result<_, _>>()
        };
        Ok(match self {
            Self::Any(parts) => Expression::Any(each(parts)?),
            Self::All(parts) => Expression::All(each(parts)?),
            Self::Not(inner) => Expression::Not(Box::new(inner.try_map(map)?)),
            Self::Leaf(leaf) => Expression::Leaf(map(leaf)?),
        })
    }
}

pub(crate) struct Comparison {
    pub selector: Vec<Text>,
    pub operator: Operator,
    pub negated: bool,
}

pub(crate) enum Operator {
    Equals(Text),
    IsEmpty,
    Contains(Text),
    Matches(Text),
}

/// A name or a value, and the byte offset at which it was written.
pub(crate) struct Text {
    pub offset: usize,
    pub text: String,
}

type Parsed = Result<Expression<Comparison>, Fault>;

pub(crate) fn parse(text: &str) -> Parsed {
    let mut tokens = tokenize(text)?;
    if tokens.is_empty() {
        return Ok(Expression::All(Vec::new()));
    }
    tokens.reverse();
    let mut parser = Parser { tokens, end: text.len() };
    let expression = parser.any(0)?;
    match parser.peek() {
        Token::End => Ok(expression),
        _ => Err(parser.expected("`and`, `or` or the end of the filter")),
    }
}

struct Parser<'a> {
    /// What is left to read, with the next token last.
    tokens: Vec<(usize, Token<'a>)>,
    end: usize,
}

impl<'a> Parser<'a> {
    fn any(&mut self, depth: usize) -> Parsed {
        let mut parts = vec![self.all(depth)?];
        while self.eat("or") {
            parts.push(self.all(depth)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Expression::Any(parts) })
    }

    fn all(&mut self, depth: usize) -> Parsed {
        let mut parts = vec![self.term(depth)?];
        while self.eat("and") {
            parts.push(self.term(depth)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Expression::All(parts) })
    }

    fn term(&mut self, depth: usize) -> Parsed {
        if depth > MAX_DEPTH {
            return Err(Fault::new(
                self.offset(),
                format!("the filter nests more than {MAX_DEPTH} levels deep"),
            ));
        }
        if self.eat("not") {
            return Ok(Expression::Not(Box::new(self.term(depth + 1)?)));
        }
        if self.eat("(") {
            let inner = self.any(depth + 1)?;
            self.require(")", "`and`, `or` or `)`")?;
            return Ok(inner);
        }
        self.comparison().map(Expression::Leaf)
    }

    fn comparison(&mut self) -> Result<Comparison, Fault> {
        let left = self.operand("a selector or a value")?;
        let (operator, negated) = if self.eat("==") {
            (Operator::Equals(self.value()?), false)
        } else if self.eat("!=") {
            (Operator::Equals(self.value()?), true)
        } else if self.eat("is") {
            let negated = self.eat("not");
            self.require("empty", "`empty`")?;
            (Operator::IsEmpty, negated)
        } else {
            let negated = self.eat("not");
            if self.eat("in") {
                let selector = self.operand("a selector")?.into_selector()?;
                return Ok(Comparison {
                    selector,
                    operator: Operator::Contains(left.into_value()),
                    negated,
                });
            } else if self.eat("contains") {
                (Operator::Contains(self.value()?), negated)
            } else if self.eat("matches") {
                (Operator::Matches(self.value()?), negated)
            } else if negated {
                return Err(self.expected("`in`, `contains` or `matches`"));
            } else {
                return Err(self.expected("`==`, `!=`, `is empty`, `in`, `contains` or `matches`"));
            }
        };
        Ok(Comparison { selector: left.into_selector()?, operator, negated })
    }

    fn value(&mut self) -> Result<Text, Fault> {
        self.operand("a value").map(Operand::into_value)
    }

    fn operand(&mut self, wanted: &str) -> Result<Operand, Fault> {
        if let Some(quoted) = self.quoted() {
            return Ok(Operand::Quoted(quoted));
        }
        let Token::Word(word) = *self.peek() else { return Err(self.expected(wanted)) };
        let start = self.offset();
        let mut names: Vec<Text> = dotted(word, start).collect();
        self.tokens.pop();
        while self.eat("[") {
            names.push(self.quoted().ok_or_else(|| self.expected("a quoted key"))?);
            self.require("]", "`]`")?;
            if let Token::Word(word) = *self.peek()
                && let Some(more) = word.strip_prefix('.')
            {
                names.extend(dotted(more, self.offset() + 1));
                self.tokens.pop();
            }
        }
        Ok(Operand::Names { start, names })
    }

    fn quoted(&mut self) -> Option<Text> {
        let Token::Quoted(text) = self.peek() else { return None };
        let quoted = Text { offset: self.offset(), text: text.clone() };
        self.tokens.pop();
        Some(quoted)
    }

    /// Consumes the next token if it is this keyword or symbol.
    fn eat(&mut self, wanted: &str) -> bool {
        let found = matches!(self.peek(), Token::Word(text) | Token::Symbol(text) if text.eq_ignore_ascii_case(wanted));
        if found {
            self.tokens.pop();
        }
        found
    }

    fn require(&mut self, wanted: &str, description: &str) -> Result<(), Fault> {
        if self.eat(wanted) { Ok(()) } else { Err(self.expected(description)) }
    }

    fn peek(&self) -> &Token<'a> {
        self.tokens.last().map_or(&Token::End, |(_, token)| token)
    }

    fn offset(&self) -> usize {
        self.tokens.last().map_or(self.end, |(offset, _)| *offset)
    }

    fn expected(&self, wanted: &str) -> Fault {
        Fault::new(self.offset(), format!("expected {wanted}, found {}", self.peek()))
    }
}

fn dotted(word: &str, mut offset: usize) -> impl Iterator<Item = Text> {
    word.split('.').map(move |name| {
        let text = Text { offset, text: name.to_owned() };
        offset += name.len() + 1;
        text
    })
}

/// Only the operator that follows tells a selector from a value.
enum Operand {
    Names { start: usize, names: Vec<Text> },
    Quoted(Text),
}

impl Operand {
    fn into_value(self) -> Text {
        match self {
            Self::Quoted(text) => text,
            Self::Names { start, names } => Text { offset: start, text: join(&names) },
        }
    }

    fn into_selector(self) -> Result<Vec<Text>, Fault> {
        match self {
            Self::Names { names, .. } => match names.iter().find(|name| name.text.is_empty()) {
                Some(blank) => Err(Fault::new(blank.offset, "this part of the selector is empty")),
                None => Ok(names),
            },
            Self::Quoted(Text { offset, text }) => {
                let Some(pointer) = text.strip_prefix('/') else {
                    let message = format!(
                        "expected a selector, found the string {text:?}; selectors take no quotes"
                    );
                    return Err(Fault::new(offset, message));
                };
                let unescape =
                    |name: &str| Text { offset, text: name.replace("~1", "/").replace("~0", "~") };
                Ok(pointer.split('/').map(unescape).collect())
            }
        }
    }
}

pub(crate) fn join(names: &[Text]) -> String {
    names.iter().map(|name| name.text.as_str()).collect::<Vec<_>>().join(".")
}
