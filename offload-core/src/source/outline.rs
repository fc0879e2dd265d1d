//! Finds the items in a stretch of text, with their names and extents, and looks inside none of them.

use super::ItemKind;
use super::attrs::{SimplePath, simple_path};
use super::lexer::{Kind, Token};
use super::text::{Snippet, check_nesting};

#[derive(Clone, Debug)]
pub enum Visibility {
    Private,
    Public,
    /// `pub(crate)`, `pub(super)`, `pub(in path)`.
    Within(SimplePath),
}

#[derive(Clone, Debug)]
pub struct Outline {
    pub kind: ItemKind,
    /// Empty where there is none, as for an impl or a glob.
    pub name: String,
    /// The offset of the name in the file.
    pub name_at: usize,
    pub visibility: Visibility,
    /// What each `#[...]` holds.
    pub attrs: Vec<Snippet>,
    /// The whole item, attributes included.
    pub text: Snippet,
    /// What its braces hold, or a tuple's parentheses, or a macro call's brackets; a constant's type and value.
    pub body: Option<Snippet>,
    /// What an import imports, the macro of a call, or the trait of an impl.
    pub path: SimplePath,
}

impl Outline {
    pub fn new(kind: ItemKind, text: Snippet) -> Outline {
        let (name, attrs, path) = Default::default();
        Outline { kind, name, name_at: text.start, visibility: Visibility::Private, attrs, text, body: None, path }
    }

    /// A nameless item that is all body.
    pub fn around(kind: ItemKind, body: Snippet) -> Outline {
        Outline { body: Some(body.clone()), ..Outline::new(kind, body) }
    }

    /// The text before the body, with the bracket that opens it.
    pub fn header(&self) -> Snippet {
        self.text.slice(self.text.start, self.body.as_ref().map_or(self.text.end, |body| body.start))
    }

    /// Whether the body is in braces, which tells a struct with named fields from one that is also a value.
    pub fn has_braces(&self) -> bool {
        self.body.as_ref().is_some_and(|body| body.file.text[..body.start].ends_with('{'))
    }
}

/// The inner attributes and the items of a module, an impl, a trait or a block. Each import of a `use` is an item,
/// and so is each group in a statement, since it may hold more.
pub fn items(text: &Snippet) -> (Vec<Snippet>, Vec<Outline>) {
    let mut parser = Parser::new(text);
    let mut inner = Vec::new();
    while parser.is_punct(0, b'#') && parser.is_punct(1, b'!') && parser.is(2, Kind::Group(b'[')) {
        inner.push(text.inside(parser.tokens[parser.at + 2]));
        parser.at += 3;
    }
    let mut found = Vec::new();
    while parser.at < parser.tokens.len() {
        let head = parser.head();
        let start = parser.at;
        if parser.item(head.clone(), &mut found).is_none() {
            parser.at = start;
            parser.statement(&head, &mut found);
        }
    }
    (inner, found)
}

/// The fields of a struct or variant, or the variants of an enum. A tuple's fields have no names yet.
pub fn entries(text: &Snippet, kind: ItemKind, named: bool) -> Vec<Outline> {
    let mut parser = Parser::new(text);
    let mut found = Vec::new();
    while parser.at < parser.tokens.len() {
        let mut entry = Outline { kind, ..parser.head() };
        if named {
            parser.name(&mut entry);
        }
        if kind == ItemKind::Variant {
            entry.body = parser.group();
        }
        // In a discriminant, `<` is an operator.
        parser.skip_to(kind == ItemKind::Field, |kind| kind == Kind::Punct(b','));
        parser.at += 1;
        found.push(parser.finish(entry));
    }
    found
}

struct Parser<'a> {
    text: &'a Snippet,
    tokens: Vec<Token>,
    at: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a Snippet) -> Parser<'a> {
        Parser { text, tokens: text.tokens(), at: 0 }
    }

    fn peek(&self, ahead: usize) -> Option<Token> {
        self.tokens.get(self.at + ahead).copied()
    }

    fn is(&self, ahead: usize, kind: Kind) -> bool {
        self.peek(ahead).is_some_and(|token| token.kind == kind)
    }

    fn is_punct(&self, ahead: usize, punct: u8) -> bool {
        self.is(ahead, Kind::Punct(punct))
    }

    fn spelling(&self, ahead: usize) -> &'a str {
        self.peek(ahead).map_or("", |token| self.text.spelling(token))
    }

    fn group(&mut self) -> Option<Snippet> {
        let group = self.peek(0).filter(|token| matches!(token.kind, Kind::Group(_)))?;
        self.at += 1;
        Some(self.text.inside(group))
    }

    fn name(&mut self, item: &mut Outline) -> Option<()> {
        let token = self.peek(0).filter(|token| token.kind == Kind::Word)?;
        (item.name, item.name_at) = (self.text.name(token).to_owned(), token.start);
        self.at += 1;
        Some(())
    }

    fn path(&mut self) -> SimplePath {
        let (path, length) = simple_path(self.text, self.tokens.get(self.at..).unwrap_or_default());
        self.at += length;
        path
    }

    /// Stops at the first token that `ends` accepts and, if `angles` count, that is outside `<...>`.
    fn skip_to(&mut self, angles: bool, ends: impl Fn(Kind) -> bool) {
        let (mut depth, mut previous) = (0usize, Kind::Word);
        while let Some(Token { kind, .. }) = self.peek(0) {
            match kind {
                Kind::Punct(b'<') if angles => depth += 1,
                Kind::Punct(b'>') if previous != Kind::Punct(b'-') => depth = depth.saturating_sub(1),
                _ if depth == 0 && ends(kind) => return,
                _ => {}
            }
            previous = kind;
            self.at += 1;
        }
    }

    fn finish(&self, mut item: Outline) -> Outline {
        item.text.end = self.tokens[self.at.min(self.tokens.len()) - 1].end;
        item
    }

    /// Attributes and visibility. There is a token left.
    fn head(&mut self) -> Outline {
        let start = self.tokens[self.at].start;
        let mut head = Outline::new(ItemKind::Block, self.text.slice(start, start));
        while self.is_punct(0, b'#') && self.is(1, Kind::Group(b'[')) {
            self.at += 1;
            head.attrs.extend(self.group());
        }
        if self.spelling(0) == "pub" {
            self.at += 1;
            head.visibility = self.restriction().map_or(Visibility::Public, Visibility::Within);
        }
        head
    }

    /// The parentheses after `pub` may also be a field's tuple type.
    fn restriction(&mut self) -> Option<SimplePath> {
        let inside = self.text.inside(self.peek(0).filter(|token| token.kind == Kind::Group(b'('))?);
        let mut parser = Parser::new(&inside);
        match (parser.spelling(0), parser.tokens.len()) {
            ("in", _) => parser.at += 1,
            ("crate" | "super" | "self", 1) => {}
            _ => return None,
        }
        self.at += 1;
        Some(parser.path())
    }

    fn skip_qualifiers(&mut self) {
        loop {
            self.at += match (self.spelling(0), self.spelling(1)) {
                ("const", "fn" | "unsafe" | "async" | "extern") | ("extern", "fn") => 1,
                ("default" | "async" | "unsafe" | "safe" | "auto", _) if self.is(1, Kind::Word) => 1,
                ("extern", _) if self.is(1, Kind::Quoted) && self.spelling(2) == "fn" => 2,
                _ => return,
            }
        }
    }

    fn item(&mut self, mut item: Outline, found: &mut Vec<Outline>) -> Option<()> {
        self.skip_qualifiers();
        let keyword = self.spelling(0);
        item.kind = match keyword {
            "fn" => ItemKind::Fn,
            "struct" => ItemKind::Struct,
            "enum" => ItemKind::Enum,
            "union" if self.is(1, Kind::Word) && self.spelling(1) != "as" => ItemKind::Union,
            "trait" => ItemKind::Trait,
            "impl" => ItemKind::Impl,
            "mod" => ItemKind::Module,
            "type" => ItemKind::Alias,
            "const" => ItemKind::Const,
            "static" => ItemKind::Static,
            "use" => ItemKind::Import,
            "extern" if self.spelling(1) == "crate" => ItemKind::ExternCrate,
            "extern" => ItemKind::ExternBlock,
            "macro_rules" if self.is_punct(1, b'!') => ItemKind::Macro,
            _ => return self.macro_call(item, found),
        };
        self.at += 1;
        if matches!((keyword, self.spelling(0)), ("static", "mut") | ("extern", "crate") | ("macro_rules", "!")) {
            self.at += 1;
        }
        if !matches!(item.kind, ItemKind::Impl | ItemKind::Import | ItemKind::ExternBlock) {
            self.name(&mut item)?;
        }
        match item.kind {
            ItemKind::Macro => item.body = self.group(),
            ItemKind::Alias | ItemKind::Const | ItemKind::Static | ItemKind::Import | ItemKind::ExternCrate => {
                if item.kind == ItemKind::ExternCrate {
                    item.path = vec![item.name.clone()];
                    self.rename(&mut item);
                }
                let start = self.peek(0)?.start;
                self.skip_to(false, |kind| kind == Kind::Punct(b';'));
                item.body = Some(self.text.slice(start, self.peek(0)?.start));
                self.at += 1;
            }
            _ => self.signature_and_body(&mut item),
        }
        let item = self.finish(item);
        match &item.body {
            Some(tree) if item.kind == ItemKind::Import => imports(tree, &item, 0, found),
            _ => found.push(item),
        }
        Some(())
    }

    fn signature_and_body(&mut self, item: &mut Outline) {
        self.skip_to(true, |_| true);
        if item.kind == ItemKind::Struct && self.is(0, Kind::Group(b'(')) {
            item.body = self.group();
        } else if item.kind == ItemKind::Impl {
            let path = self.path();
            self.skip_to(true, |kind| kind != Kind::Punct(b':'));
            if self.spelling(0) == "for" {
                item.path = path;
            }
        }
        self.skip_to(true, |kind| matches!(kind, Kind::Punct(b';') | Kind::Group(b'{')));
        match self.group() {
            Some(body) => item.body = Some(body),
            None => self.at += 1,
        }
    }

    fn rename(&mut self, item: &mut Outline) {
        if self.spelling(0) == "as" {
            self.at += 1;
            self.name(item);
        }
    }

    fn macro_call(&mut self, mut item: Outline, found: &mut Vec<Outline>) -> Option<()> {
        if matches!(self.spelling(0), "if" | "while" | "match" | "return" | "break") {
            return None;
        }
        (item.kind, item.path) = (ItemKind::MacroCall, self.path());
        if item.path.is_empty() || !self.is_punct(0, b'!') {
            return None;
        }
        self.at += 1;
        item.body = Some(self.group()?);
        (item.has_braces() || self.is_punct(0, b';') || self.peek(0).is_none() && !self.is_operand())
            .then(|| found.push(self.finish(item)))
    }

    /// Whether the text is in parentheses or square brackets, where no statement can stand.
    fn is_operand(&self) -> bool {
        self.text.file.text[..self.text.start].ends_with(['(', '['])
    }

    /// Skips to where an item could start again, past one token at least.
    fn statement(&mut self, head: &Outline, found: &mut Vec<Outline>) {
        while let Some(token) = self.peek(0) {
            match self.group() {
                Some(body) => {
                    found.push(Outline { attrs: head.attrs.clone(), ..Outline::around(ItemKind::Block, body) })
                }
                None => self.at += 1,
            }
            if matches!(token.kind, Kind::Punct(b';') | Kind::Group(b'{')) {
                return;
            }
        }
    }
}

/// Flattens a `use` tree below the path of `prefix`.
fn imports(tree: &Snippet, prefix: &Outline, depth: usize, found: &mut Vec<Outline>) {
    let mut parser = Parser::new(tree);
    let mut import = Outline { body: None, ..prefix.clone() };
    import.path.extend(parser.path());
    if let Some(group) = parser.group() {
        if check_nesting(depth).is_ok() {
            group.split_commas().iter().for_each(|branch| imports(branch, &import, depth + 1, found));
        }
        return;
    }
    if parser.is_punct(0, b'*') {
        import.kind = ItemKind::Glob;
    } else {
        import.name = import.path.iter().rfind(|segment| *segment != "self").cloned().unwrap_or_default();
        parser.rename(&mut import);
    }
    found.push(import);
}
