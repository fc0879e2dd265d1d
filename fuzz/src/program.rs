//! A generated program, as a tree of lines that can be printed and made smaller.

use std::fmt::Write;

use offload_fuzz::Rule;

#[derive(Clone)]
pub enum Statement {
    Line(String),
    /// A line that later ones need in order to compile.
    Let(String),
    Block {
        hint: Option<&'static str>,
        head: String,
        body: Vec<Statement>,
    },
}

#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    /// The types that the program calls `T` and `U`.
    pub types: [&'static str; 2],
    pub reassociate: bool,
    pub depth: usize,
    pub helper: String,
    pub body: Vec<Statement>,
}

impl Program {
    /// The function and its helper, with or without the attributes.
    pub fn source(&self, offloaded: bool) -> String {
        let [t, u] = self.types;
        let mut body = String::new();
        print(&self.body, 1, offloaded, &mut body);
        let mut text = String::new();
        if body.contains("helper(") {
            text += &format!("fn helper(x: {t}, y: {t}) -> {t} {{\n    {}\n}}\n\n", self.helper);
        }
        if offloaded {
            text += &format!(
                "#[offload_rt::offload(best_effort{})]\n",
                if self.reassociate { ", reassociate" } else { "" }
            );
        }
        text + &format!(
            "pub fn program(
    n: usize, m: usize, k: usize, w: usize, s: {t},
    a: &mut [{t}], b: &mut [{t}], c: &[{t}], u: &mut [{u}], picks: &[usize],
) -> ([{t}; 3], {u}, [usize; 2]) {{
    let (mut total, mut last, mut best, mut count, mut at, mut cursor) = (s, s, s, 1{u}, 0usize, 0usize);
{body}    ([total, last, best], count, [at, cursor])
}}
"
        )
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
        smaller(&self.body).into_iter().map(|body| Program { body, ..self.clone() }).collect()
    }
}

fn print(block: &[Statement], depth: usize, with_hints: bool, text: &mut String) {
    let indent = "    ".repeat(depth);
    for statement in block {
        match statement {
            Statement::Line(line) | Statement::Let(line) => writeln!(text, "{indent}{line}"),
            Statement::Block { hint, head, body } => {
                let hint = hint.filter(|_| with_hints).map(|hint| format!("{indent}{hint}\n")).unwrap_or_default();
                let mut inner = String::new();
                print(body, depth + 1, with_hints, &mut inner);
                writeln!(text, "{hint}{indent}{head} {{\n{inner}{indent}}}")
            }
        }
        .expect("a string grows");
    }
}

fn smaller(block: &[Statement]) -> Vec<Vec<Statement>> {
    let mut blocks = Vec::new();
    for (at, statement) in block.iter().enumerate() {
        let mut replace = |by: &[Statement]| blocks.push([&block[..at], by, &block[at + 1..]].concat());
        match statement {
            Statement::Let(_) => {}
            Statement::Line(_) => replace(&[]),
            Statement::Block { hint, head, body } => {
                replace(&[]);
                if head.starts_with("if ") {
                    replace(body);
                }
                let unhinted = hint.map(|_| (None, body.clone()));
                for (hint, body) in smaller(body).into_iter().map(|body| (*hint, body)).chain(unhinted) {
                    replace(&[Statement::Block { hint, head: head.clone(), body }]);
                }
            }
        }
    }
    blocks
}
