//! Records the earliest failed check.
//!
//! The record's first word is a version, which is odd during a change. A thread compares its key without locking, and
//! writes only if it is earlier and the version has stayed. So a million failing threads hardly ever wait.
//! A poll reads the key in the same way.

use super::lower::Lowering;
use crate::ir::{Access, Check, Expr, Id, Operators, Site, Ty};
use crate::program::{RECORD_SITE, RECORD_TICKET, RECORD_WORDS};
use std::fmt::Write;

impl Lowering<'_> {
    pub fn fail(&mut self, site: Site, words: &[Expr]) {
        let record = self.arrays[&self.target.record.expect("checks have a record")].clone();
        let name = format!("{}_fail", self.target.settings.name);
        // A loop then keeps its values in registers, although it may call.
        let convention = if self.on_gpu() { "" } else { "preserve_allcc" };
        self.out.module.shared.insert(routine(convention, &name, record.space, words.len()));
        for slot in self.watching.clone() {
            let failed = if slot.wide { self.read(&slot) | &self.mask } else { Expr::TRUE };
            self.write(&slot, &failed);
        }
        let words: Vec<Expr> = words.iter().map(|word| self.atom(word)).collect();
        self.each_lane(&self.mask.clone(), |this, lane| {
            let mut call =
                format!("call {convention} void @{name}({} {}, i64 {}", record.space, record.pointer, site.0 + 1);
            for word in &words {
                assert!(word.ty() == Ty::I64, "a word of a check is no i64");
                let own = this.out.extract(word, lane);
                let _ = write!(call, ", {}", this.out.typed(&own));
            }
            this.out.line(&(call + ")"));
        });
    }

    /// A word of the record, which other threads may be changing.
    pub fn read_record(&mut self, word: &Access) -> Expr {
        // GPUs and Arm may reorder loads, which does not matter for the first look at whether anything has failed.
        if word.index[0].as_int() != Some(RECORD_SITE as i128) {
            self.out.line(if self.on_gpu() { "fence seq_cst" } else { "fence acquire" });
        }
        let (place, offset) = self.element(word);
        let from = self.at(&place, &offset.all);
        self.out.value(Ty::I64, false, &format!("load volatile i64, {from}, align 8"))
    }

    /// Numbers the blocks of a GPU kernel in the order in which they start. The hardware promises no order, and might
    /// fill itself with blocks that poll for a failure in one that has not started.
    pub fn take_ticket(&mut self) -> Expr {
        let record = self.arrays[&self.target.record.expect("polls have a record")].clone();
        let cell = format!("@{}_ticket", self.target.settings.name);
        self.out.module.shared.insert(format!("{cell} = internal addrspace(3) global i64 undef, align 8"));
        let [thread, blocks] = [Id::Thread(0), Id::GridSize(0)].map(|id| self.coordinate(id));
        self.when(&thread.equals(0), None, |this| {
            let count = this.at(&record, &Expr::index(8 * RECORD_TICKET as i64));
            let ticket = this.out.value(Ty::I64, false, &format!("atomicrmw add {count}, i64 1 monotonic, align 8"));
            this.out.line(&format!("store {}, ptr addrspace(3) {cell}, align 8", this.out.typed(&ticket)));
            // The last block leaves the count ready for the next launch.
            this.when(&(ticket + 1).equals(&blocks), None, |this| {
                this.out.line(&format!("store volatile i64 0, {count}, align 8"));
            });
        });
        self.barrier();
        self.out.value(Ty::I64, false, &format!("load i64, ptr addrspace(3) {cell}, align 8"))
    }
}

/// The function that `Fail` calls, with the site plus 1 and that many words.
fn routine(convention: &str, name: &str, ptr: &str, words: usize) -> String {
    let each = |range: std::ops::Range<usize>, text: &dyn Fn(usize) -> String| range.map(text).collect::<String>();
    let params = each(0..words, &|at| format!(", i64 %w{at}"));
    let places =
        each(0..words, &|at| format!("  %p{at} = getelementptr i64, {ptr} %record, i64 {}\n", RECORD_WORDS + at));
    // From the last word of the key to the first: whether the key from here on is the earlier one.
    let compare: String = (Check::MAX_ARGS..words)
        .rev()
        .map(|at| {
            format!(
                "  %o{at} = load volatile i64, {ptr} %p{at}, align 8
  %lt{at} = icmp slt i64 %w{at}, %o{at}
  %eq{at} = icmp eq i64 %w{at}, %o{at}
  %early{at} = select i1 %eq{at}, i1 %early{}, i1 %lt{at}
",
                at + 1
            )
        })
        .collect();
    let stores = each(0..words, &|at| format!("  store volatile i64 %w{at}, {ptr} %p{at}, align 8\n"));
    let first = Check::MAX_ARGS;
    format!(
        "define private {convention} void @{name}({ptr} %record, i64 %site{params}) cold noinline #0 {{
start:
  %psite = getelementptr i64, {ptr} %record, i64 {RECORD_SITE}
  %early{words} = and i1 false, false
{places}  br label %look
look:
  %version = load volatile i64, {ptr} %record, align 8
  %even = and i64 %version, -2
  fence seq_cst
{compare}  fence seq_cst
  %empty = icmp eq i64 %even, 0
  %wins = or i1 %empty, %early{first}
  br i1 %wins, label %lock, label %confirm
confirm:
  %now = load volatile i64, {ptr} %record, align 8
  %same = icmp eq i64 %now, %even
  br i1 %same, label %done, label %look
lock:
  %odd = add i64 %even, 1
  %swap = cmpxchg {ptr} %record, i64 %even, i64 %odd monotonic monotonic, align 8
  %locked = extractvalue {{i64, i1}} %swap, 1
  br i1 %locked, label %change, label %look
change:
  fence seq_cst
  store volatile i64 %site, {ptr} %psite, align 8
{stores}  fence seq_cst
  %next = add i64 %even, 2
  store volatile i64 %next, {ptr} %record, align 8
  br label %done
done:
  ret void
}}"
    )
}
