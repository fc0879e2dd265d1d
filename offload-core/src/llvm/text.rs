//! Writes LLVM's textual IR, which newer versions of LLVM keep reading.
//!
//! An *atom* is an `Expr` that is a constant, or a `Var` that numbers a register of the function being written.

use super::Target;
use crate::ir::{Expr, Origin, Ty, Var};
use std::collections::BTreeSet;
use std::fmt::Write;

#[derive(Default)]
pub struct Module {
    pub definitions: String,
    /// Declarations, globals and metadata that several functions may ask for.
    pub shared: BTreeSet<String>,
    nodes: u32,
    /// The node of the debug information that its functions belong to.
    unit: Option<String>,
}

impl Module {
    /// A metadata node. `SELF` in its text stands for the node itself.
    pub fn node(&mut self, text: &str) -> String {
        self.nodes += 1;
        let name = format!("!{}", self.nodes);
        let _ = writeln!(self.definitions, "{name} = {}", text.replace("SELF", &name));
        name
    }

    /// The node of a function that starts at `origin`.
    fn subprogram(&mut self, origin: Origin) -> String {
        const FILE: &str = r#"file: !DIFile(filename: "origins", directory: "")"#;
        let unit = self.unit.take().unwrap_or_else(|| {
            let unit = self.node(&format!(
                "distinct !DICompileUnit(language: DW_LANG_Rust, {FILE}, emissionKind: DebugDirectivesOnly)"
            ));
            let version = self.node(r#"!{i32 2, !"Debug Info Version", i32 3}"#);
            self.shared.insert(format!("!llvm.dbg.cu = !{{{unit}}}\n!llvm.module.flags = !{{{version}}}"));
            unit
        });
        let (line, unit) = (origin.0 + 1, self.unit.insert(unit).clone());
        self.node(&format!(
            "distinct !DISubprogram({FILE}, line: {line}, scopeLine: {line}, type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, unit: {unit})"
        ))
    }

    pub fn finish(self) -> String {
        self.shared.into_iter().fold(self.definitions, |text, line| text + &line + "\n")
    }
}

struct Register {
    text: String,
    wide: bool,
}

#[derive(Clone, Copy)]
pub struct BlockName(usize);

impl std::fmt::Display for BlockName {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "%b{}", self.0)
    }
}

/// A function that is being written.
pub struct Writer<'a> {
    pub module: &'a mut Module,
    /// The length of a wide register.
    pub lanes: u32,
    /// The fast-math flags of float arithmetic.
    pub float_flags: &'static str,
    pub device: crate::machine::Device,
    /// Where the next instruction comes from. Its line in the debug information is this number plus 1.
    pub origin: Origin,
    subprogram: Option<String>,
    registers: Vec<Register>,
    slots: String,
    code: String,
    names: usize,
    current: BlockName,
}

pub fn scalar_type(ty: Ty) -> &'static str {
    match (ty, ty.bits()) {
        (Ty::F32, _) => "float",
        (Ty::F64, _) => "double",
        (_, 1) => "i1",
        (_, 8) => "i8",
        (_, 16) => "i16",
        (_, 32) => "i32",
        (_, 64) => "i64",
        _ => "i128",
    }
}

impl<'a> Writer<'a> {
    pub fn new(module: &'a mut Module, target: Target, origin: Origin) -> Writer<'a> {
        let (slots, code, current) = (String::new(), String::new(), BlockName(0));
        let (float_flags, device, registers) = (target.float_flags(), target.device, Vec::new());
        let subprogram = target.settings.has_lines.then(|| module.subprogram(origin));
        Writer { module, lanes: 1, float_flags, device, origin, subprogram, registers, slots, code, names: 0, current }
    }

    /// Adds the function to the module. `head` is what stands between `define` and the body.
    pub fn finish(self, head: &str) {
        let debug = self.subprogram.map(|node| format!("!dbg {node}")).unwrap_or_default();
        let _ = write!(self.module.definitions, "define {head} {debug} {{\nb0:\n{}{}}}\n", self.slots, self.code);
    }

    pub fn type_of(&self, ty: Ty, wide: bool) -> String {
        if wide { vector_type(self.lanes, ty) } else { scalar_type(ty).to_owned() }
    }

    /// How an intrinsic's name spells a type.
    pub fn suffix(&self, ty: Ty, wide: bool) -> String {
        let element = format!("{}{}", if ty.is_float() { 'f' } else { 'i' }, ty.bits());
        if wide { format!("v{}{element}", self.lanes) } else { element }
    }

    /// An atom for any text that LLVM takes as a value.
    pub fn atom(&mut self, ty: Ty, wide: bool, text: String) -> Expr {
        self.registers.push(Register { text, wide });
        Var { id: self.registers.len() as u32 - 1, ty }.into()
    }

    /// Whether an expression of atoms has a value for each lane.
    pub fn is_wide(&self, expr: &Expr) -> bool {
        expr.uses(&|var| self.registers[var.id as usize].wide)
    }

    pub fn text(&self, atom: &Expr) -> String {
        match *atom {
            Expr::Var(var) => self.registers[var.id as usize].text.clone(),
            Expr::Const(Ty::Bool, bits) => (bits == 1).to_string(),
            Expr::Const(Ty::F32, bits) => format!("bitcast (i32 {bits} to float)"),
            Expr::Const(Ty::F64, bits) => format!("0x{bits:016X}"),
            Expr::Const(_, bits) => bits.to_string(),
            _ => unreachable!("{atom} is no atom"),
        }
    }

    pub fn typed(&self, atom: &Expr) -> String {
        format!("{} {}", self.type_of(atom.ty(), self.is_wide(atom)), self.text(atom))
    }

    /// An instruction without a result.
    pub fn line(&mut self, instruction: &str) {
        self.code.extend(["  ", instruction]);
        if let Some(scope) = &self.subprogram {
            let _ = write!(self.code, ", !dbg !DILocation(line: {}, scope: {scope})", self.origin.0 + 1);
        }
        self.code.push('\n');
    }

    /// An instruction whose result is no number. Returns its name.
    pub fn named(&mut self, instruction: &str) -> String {
        self.names += 1;
        let name = format!("%r{}", self.names);
        self.code.extend(["  ", &name, " ="]);
        self.line(instruction);
        name
    }

    pub fn value(&mut self, ty: Ty, wide: bool, instruction: &str) -> Expr {
        let name = self.named(instruction);
        self.atom(ty, wide, name)
    }

    /// The text of a call, with the callee declared. Each argument is a type and a value.
    pub fn call(&mut self, flags: &str, result: &str, name: &str, args: &[(String, String)]) -> String {
        let types: Vec<&str> = args.iter().map(|arg| arg.0.as_str()).collect();
        self.module.shared.insert(format!("declare {result} @{name}({})", types.join(", ")));
        let args: Vec<String> = args.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        format!("call {flags} {result} @{name}({})", args.join(", "))
    }

    pub fn argument(&self, atom: &Expr) -> (String, String) {
        (self.type_of(atom.ty(), self.is_wide(atom)), self.text(atom))
    }

    /// Stack memory that lives as long as the function.
    pub fn slot(&mut self, ty: &str, align: u64) -> String {
        self.names += 1;
        let _ = writeln!(self.slots, "  %r{} = alloca {ty}, align {align}", self.names);
        format!("%r{}", self.names)
    }

    pub fn new_block(&mut self) -> BlockName {
        self.names += 1;
        BlockName(self.names)
    }

    pub fn current(&self) -> BlockName {
        self.current
    }

    /// Starts `block` after a terminator.
    pub fn start(&mut self, block: BlockName) {
        let _ = writeln!(self.code, "b{}:", block.0);
        self.current = block;
    }

    pub fn jump(&mut self, to: BlockName) {
        self.line(&format!("br label {to}"));
    }

    /// Falls through to `block`.
    pub fn enter(&mut self, block: BlockName) {
        self.jump(block);
        self.start(block);
    }

    /// Goes on if the atom `cond` holds, and to `otherwise` if not.
    pub fn require(&mut self, cond: &Expr, otherwise: BlockName, likely: Option<bool>) {
        let next = self.new_block();
        let weights = likely.map_or(String::new(), |likely| {
            let [yes, no] = if likely { [2000, 1] } else { [1, 2000] };
            format!(", !prof !{{!\"branch_weights\", i32 {yes}, i32 {no}}}")
        });
        self.line(&format!("br {}, label {next}, label {otherwise}{weights}", self.typed(cond)));
        self.start(next);
    }

    /// The number of each lane.
    pub fn iota(&mut self, ty: Ty) -> Expr {
        let text = list(scalar_type(ty), 0..self.lanes);
        self.atom(ty, true, text)
    }

    /// The atom in every lane.
    pub fn spread(&mut self, atom: &Expr) -> Expr {
        let (ty, vector) = (atom.ty(), self.type_of(atom.ty(), true));
        match atom {
            _ if self.is_wide(atom) => atom.clone(),
            Expr::Const(..) => self.atom(ty, true, format!("splat ({})", self.typed(atom))),
            _ => {
                let one = self.named(&format!("insertelement {vector} poison, {}, i32 0", self.typed(atom)));
                let everywhere = format!("<{} x i32> zeroinitializer", self.lanes);
                self.value(ty, true, &format!("shufflevector {vector} {one}, {vector} poison, {everywhere}"))
            }
        }
    }

    pub fn extract(&mut self, atom: &Expr, lane: &Expr) -> Expr {
        if !self.is_wide(atom) {
            return atom.clone();
        }
        self.value(atom.ty(), false, &format!("extractelement {}, {}", self.typed(atom), self.typed(lane)))
    }

    /// A wide register whose lanes are the elements that `source` numbers in `vector`, which has the type `from`.
    pub fn shuffle(&mut self, ty: Ty, from: &str, vector: &str, source: impl Fn(u32) -> u32) -> Expr {
        let name = self.mix(from, [vector, "poison"], self.lanes, source);
        self.atom(ty, true, name)
    }

    /// The name of a vector of the `len` elements that `source` numbers in two vectors of the type `from`.
    pub fn mix(&mut self, from: &str, [a, b]: [&str; 2], len: u32, source: impl Fn(u32) -> u32) -> String {
        self.named(&format!(
            "shufflevector {from} {a}, {from} {b}, <{len} x i32> {}",
            list("i32", (0..len).map(source))
        ))
    }

    pub fn permute(&mut self, atom: &Expr, source: impl Fn(u32) -> u32) -> Expr {
        let (from, vector) = self.argument(atom);
        if self.is_wide(atom) { self.shuffle(atom.ty(), &from, &vector, source) } else { atom.clone() }
    }
}

pub fn vector_type(len: u32, ty: Ty) -> String {
    format!("<{len} x {}>", scalar_type(ty))
}

pub fn list(ty: &str, values: impl Iterator<Item = u32>) -> String {
    format!("<{}>", values.map(|value| format!("{ty} {value}")).collect::<Vec<_>>().join(", "))
}
