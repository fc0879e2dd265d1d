//! A generated program, as a tree of lines that can be printed and made smaller.

use offload_fuzz::Rule;

#[derive(Clone)]
pub enum Statement {
    Line(String),
    /// A line that others need in order to compile or to end. It goes only if it is a `let` that nothing uses.
    Let(String),
    Block {
        hint: Option<&'static str>,
        head: String,
        body: Vec<Statement>,
    },
}

/// A function, a macro, or a type with its traits.
#[derive(Clone)]
pub struct Item {
    /// A word that every use of the item has. An item that is not used is not printed.
    pub name: String,
    pub is_offloaded: bool,
    pub lines: Vec<Statement>,
}

#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    /// The types that the program calls `T` and `U`.
    pub types: [&'static str; 2],
    pub reassociate: bool,
    pub depth: usize,
    /// Whether only items have the attribute.
    pub is_driver: bool,
    /// Each uses only those before it.
    pub items: Vec<Item>,
    pub body: Vec<Statement>,
}

/// The parameters of every program, and the arguments that pass them on.
pub fn parameters([t, u]: [&str; 2]) -> [String; 2] {
    let arrays = format!("a: &mut [{t}], b: &mut [{t}], c: &[{t}], u: &mut [{u}], picks: &[usize]");
    [
        format!("\n    n: usize, m: usize, k: usize, w: usize, s: {t},\n    {arrays},\n"),
        "n, m, k, w, s, a, b, c, u, picks".into(),
    ]
}

impl Program {
    /// The function and the items that it uses, with or without the attributes.
    pub fn source(&self, offloaded: bool) -> String {
        let attribute = |is_wanted: bool| match (offloaded && is_wanted, self.reassociate) {
            (false, _) => "",
            (true, false) => "#[offload_rt::offload(best_effort)]\n",
            (true, true) => "#[offload_rt::offload(best_effort, reassociate)]\n",
        };
        let ([t, u], [parameters, _]) = (self.types, parameters(self.types));
        let mut text = format!(
            "{}pub fn program({parameters}) -> ([{t}; 3], {u}, [usize; 2]) {{
    let (mut total, mut last, mut best, mut count, mut at, mut cursor) = (s, s, s, 1{u}, 0usize, 0usize);
{}    ([total, last, best], count, [at, cursor])
}}
",
            attribute(!self.is_driver),
            print(&self.body, 1, offloaded)
        );
        for item in self.items.iter().rev() {
            if mentions(&text, &item.name) {
                text = format!("{}{}\n{text}", attribute(item.is_offloaded), print(&item.lines, 0, offloaded));
            }
        }
        text
    }

    pub fn rule(&self) -> Rule {
        let source = self.source(false);
        if self.reassociate {
            Rule::WholeNumbers
        } else if source.contains("min(") || source.contains("max(") {
            Rule::Values
        } else {
            Rule::Bits
        }
    }

    /// The program with one statement less, or with an `if` or a hint taken away, in each possible way.
    pub fn smaller(&self) -> Vec<Program> {
        let (source, mut programs) = (self.source(false), Vec::new());
        // Variables come last, since they fall out of use as the statements go.
        for cut in [simpler, unused_variable] {
            programs.extend(smaller(&self.body, cut).into_iter().map(|body| Program { body, ..self.clone() }));
            for (at, item) in self.items.iter().enumerate().filter(|(_, item)| mentions(&source, &item.name)) {
                for lines in smaller(&item.lines, cut) {
                    let mut program = self.clone();
                    program.items[at].lines = lines;
                    programs.push(program);
                }
            }
        }
        programs
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

fn mentions(text: &str, name: &str) -> bool {
    words(text).any(|word| word == name)
}

fn print(block: &[Statement], depth: usize, with_hints: bool) -> String {
    let indent = "    ".repeat(depth);
    let lines = block.iter().map(|statement| match statement {
        Statement::Line(line) | Statement::Let(line) => format!("{indent}{line}\n"),
        Statement::Block { hint, head, body } => {
            let hint = hint.filter(|_| with_hints).map(|hint| format!("{indent}{hint}\n")).unwrap_or_default();
            format!("{hint}{indent}{head} {{\n{}{indent}}}\n", print(body, depth + 1, with_hints))
        }
    });
    lines.collect()
}

/// What can stand in for a statement, given those after it in its block.
type Cut = fn(&Statement, &[Statement]) -> Vec<Vec<Statement>>;

fn simpler(statement: &Statement, _: &[Statement]) -> Vec<Vec<Statement>> {
    match statement {
        Statement::Let(_) => Vec::new(),
        Statement::Line(_) => vec![Vec::new()],
        // A function goes when its last call does.
        Statement::Block { head, .. } if head.starts_with("fn ") => Vec::new(),
        Statement::Block { hint, head, body } => {
            let unconditional = head.starts_with("if ").then(|| body.clone());
            let unhinted = hint.map(|_| vec![Statement::Block { hint: None, head: head.clone(), body: body.clone() }]);
            [Some(Vec::new()), unconditional, unhinted].into_iter().flatten().collect()
        }
    }
}

fn unused_variable(statement: &Statement, later: &[Statement]) -> Vec<Vec<Statement>> {
    let Statement::Let(line) = statement else { return Vec::new() };
    let Some((pattern, _)) = line.strip_prefix("let ").and_then(|rest| rest.split_once([':', '='])) else {
        return Vec::new();
    };
    let later = print(later, 0, false);
    let is_used = words(pattern).any(|name| !matches!(name, "" | "mut") && mentions(&later, name));
    if is_used { Vec::new() } else { vec![Vec::new()] }
}

/// The block with `cut` made at one statement, at any depth, in each possible way.
fn smaller(block: &[Statement], cut: Cut) -> Vec<Vec<Statement>> {
    let mut blocks = Vec::new();
    for (at, statement) in block.iter().enumerate() {
        let mut stand_ins = cut(statement, &block[at + 1..]);
        if let Statement::Block { hint, head, body } = statement {
            let around = |body| vec![Statement::Block { hint: *hint, head: head.clone(), body }];
            stand_ins.extend(smaller(body, cut).into_iter().map(around));
        }
        blocks.extend(stand_ins.iter().map(|by| [&block[..at], by, &block[at + 1..]].concat()));
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::Statement::{Let, Line};
    use super::*;

    #[test]
    fn shrinking_keeps_only_the_variables_and_items_that_the_failure_uses() {
        let item = |name: &str| {
            let head = format!("fn {name}(x: u8)");
            let lines = vec![Statement::Block { hint: None, head, body: vec![Line("drop(x);".into())] }];
            Item { name: name.into(), is_offloaded: false, lines }
        };
        let variables = ["let t1 = s;", "let t10 = s;", "let t2 = t10;"].map(|line| Let(line.into()));
        let calls = ["good(t1);", "bad(t2);"].map(|line| Line(line.into()));
        let (items, body) = (vec![item("good"), item("bad")], [&variables[..], &calls].concat());
        let mut program =
            Program { seed: 0, types: ["u8"; 2], reassociate: false, depth: 1, is_driver: false, items, body };
        while let Some(smaller) = program.smaller().into_iter().find(|it| it.source(false).contains("bad(t2)")) {
            program = smaller;
        }
        assert_eq!(print(&program.body, 0, false), "let t10 = s;\nlet t2 = t10;\nbad(t2);\n");
        assert!(program.source(false).starts_with("fn bad(x: u8) {\n}\n\npub fn program("));
    }
}
