//! Makes a job for the timing mode from a seed: one kind of element, a way through the data, a term and a use of the terms.
//!
//! Every value that is read and every term lies between 0 and 100, but for one planted element of 250.

use offload_suite::Random;

const NUMBERS: [&str; 9] = ["u8", "u8", "i16", "u32", "i32", "u64", "f32", "f32", "f64"];

/// Each is a name and the body of `fn term(v: W, k: W, table: &[W]) -> W`, where `k` is 7.
const ANY_TERMS: [(&str, &str); 6] = [
    ("bare", "v"),
    ("bare", "v"),
    ("clamped", "if v < k { k } else if v > 90 as W { 90 as W } else { v }"),
    ("branching", "if v > 50 as W { v - k * 3 as W } else { v + k + v / 2 as W }"),
    ("looked up", "table[v as usize]"),
    ("divided", "v * 5 as W / k"),
];
const FLOAT_TERMS: [(&str, &str); 7] = [
    ("polynomial", "let x = v * 0.01; (((0.1 * x + 0.2) * x + 0.3) * x + 0.1) * x * k"),
    ("root", "(v * v + k).sqrt() * v / (v + k)"),
    ("exponential", "(-v / k).exp() * 50.0 + v.ln_1p()"),
    ("wave", "(v * k).sin().abs() * 40.0 + (v * 0.3).round()"),
    ("rarely costly", "if v > 98.0 { (0..60).fold(v, |x, _| (x * k + 3.0).sqrt()) } else { v * 0.5 }"),
    ("converging", "let mut x = v + 1.0; while (x * x - v - 1.0).abs() > 0.01 { x = 0.5 * (x + (v + 1.0) / x) } x"),
    ("interpolated", "let (at, part) = (v as usize, v.fract()); table[at] * (1.0 - part) + table[at + 1] * part"),
];
const INTEGER_TERMS: [(&str, &str); 6] = [
    ("hashed", "let h = (v as u64 ^ k as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15); ((h ^ h >> 29) % 101) as W"),
    ("bits", "((v << 3 ^ v >> 1 ^ k).count_ones() + v.leading_zeros()) as W"),
    ("remainder", "v * 31 % (k + 90)"),
    ("divisor", "let (mut a, mut b) = (v + 1, k * 12); while b != 0 { (a, b) = (b, a % b) } a"),
    ("digits", "let (mut rest, mut sum) = (v * v, 0); while rest > 0 { sum += rest % 10; rest /= 10 } sum"),
    ("rarely costly", "if v > 98 { (0..60).fold(v, |x, step| (x * k + step) % 97) } else { v / 2 }"),
];

/// Each is a name and an iterator over the values of `xs`.
const PATHS: [(&str, &str); 9] = [
    ("in order", "xs.iter().map(read)"),
    ("in order", "xs.iter().map(read)"),
    ("indexed", "(0..xs.len()).map(|i| read(&xs[i]))"),
    ("gathered", "picks.iter().map(|&at| read(&xs[at as usize]))"),
    ("backwards", "xs.iter().rev().map(read)"),
    ("every third", "xs.iter().step_by(3).map(read)"),
    ("windows", "xs.windows(3).map(|w| most(read(&w[0]), read(&w[2])))"),
    ("periodic", "(0..xs.len()).map(|i| most(read(&xs[i]), read(&xs[(i + width) % xs.len()])))"),
    ("two arrays", "xs.iter().zip(picks).map(|(e, &at)| most(read(e), (at & 63) as W))"),
];

/// Each is a name, the type that is returned, the statements, and the sum of the result `r`. `@` stands for the values.
const USES: [[&str; 4]; 18] = [
    ["stored", "()", "for (o, v) in out.iter_mut().zip(@) { *o = term(v, k, table) }", "0.0"],
    ["added on", "()", "for (i, v) in @.enumerate() { out[i] += term(v, k, table) }", "0.0"],
    ["stored if", "()", "for (i, v) in @.enumerate() { if v < limit { out[i] = term(v, k, table) } }", "0.0"],
    ["one field", "()", "for (row, v) in records.iter_mut().zip(@) { row.value = term(v, k, table) }", "0.0"],
    ["collected", "Vec<W>", "@.map(|v| term(v, k, table)).collect()", "total(&r)"],
    [
        "collected as structs",
        "Vec<Record>",
        "@.map(|v| Record { value: term(v, k, table), weight: v as f64, tag: v as u8 }).collect()",
        "r.iter().map(|it| it.value as f64 + it.weight).sum::<f64>()",
    ],
    ["filtered", "Vec<W>", "@.filter(|&v| v < limit).map(|v| term(v, k, table)).collect()", "total(&r)"],
    [
        "positions kept",
        "Vec<usize>",
        "let mut kept = Vec::new(); for (i, v) in @.enumerate() { if term(v, k, table) < limit { kept.push(i) } } kept",
        "r.len() as f64",
    ],
    ["summed", "Sum", "@.map(|v| term(v, k, table) as Sum).sum()", "r as f64"],
    ["counted", "usize", "@.filter(|&v| term(v, k, table) < limit).count()", "r as f64"],
    [
        "range",
        "(W, W)",
        "@.map(|v| term(v, k, table)).fold((k, k), |(low, high), t| (low.min(t), high.max(t)))",
        "(r.0 + r.1) as f64",
    ],
    [
        "best",
        "(usize, W)",
        "let mut best = (0, k); for (i, v) in @.enumerate() { let t = term(v, k, table) + v; if t > best.1 { best = (i, t) } } best",
        "r.1 as f64",
    ],
    ["found", "Option<usize>", "@.position(|v| term(v, k, table) + v >= 250 as W)", "r.map_or(-1.0, |at| at as f64)"],
    ["all", "bool", "@.all(|v| term(v, k, table) + v < 250 as W)", "r as u8 as f64"],
    ["histogram", "()", "for v in @ { bins[term(v, k, table) as usize] += 1 }", "0.0"],
    [
        "deposited",
        "()",
        "for (v, &at) in @.zip(picks) { bins[(at as usize * 7919) & (bins.len() - 1)] += term(v, k, table) as u32 }",
        "0.0",
    ],
    [
        "running sum",
        "()",
        "let mut sum = 0 as W; for (o, v) in out.iter_mut().zip(@) { sum += term(v, k, table); *o = sum }",
        "0.0",
    ],
    [
        "two results",
        "()",
        "for (i, v) in @.enumerate() { out[i] = term(v, k, table); records[i].tag = v as u8 }",
        "0.0",
    ],
];

/// Each is a name, the number of rows, and an iterator over the values of row `i`.
const ROWS: [[&str; 3]; 7] = [
    ["matrix rows", "xs.len() / width", "xs[i * width..][..width].iter().map(read)"],
    ["matrix rows", "xs.len() / width", "(0..width).map(|j| read(&xs[i * width + j]))"],
    ["matrix columns", "width", "(0..xs.len() / width).map(|j| read(&xs[j * width + i]))"],
    ["nested rows", "rows.len()", "rows[i].iter().map(read)"],
    ["offset rows", "starts.len() - 1", "xs[starts[i]..starts[i + 1]].iter().map(read)"],
    ["sparse rows", "starts.len() - 1", "(starts[i]..starts[i + 1]).map(|j| read(&xs[picks[j] as usize]))"],
    ["all pairs", "xs.len() / width", "xs[..width].iter().map(|e| most(read(e), read(&xs[i])))"],
];

/// Each is a name and the result of a row, whose values are `@`.
const ROW_USES: [[&str; 2]; 6] = [
    ["summed", "@.map(|v| term(v, k, table)).sum()"],
    ["summed", "{ let mut sum = 0 as W; for v in @ { sum += term(v, k, table) * k } sum }"],
    ["greatest", "@.fold(0 as W, |top, v| top.max(term(v, k, table)))"],
    ["counted", "@.filter(|&v| term(v, k, table) < limit).count() as W"],
    ["found", "@.position(|v| term(v, k, table) < limit).unwrap_or(0) as W"],
    ["smoothed", "@.fold(k, |mean, v| (mean * 3 as W + term(v, k, table)) / 4 as W)"],
];

/// The inputs, which a job makes once.
const INPUTS: &str = "
pub fn job() -> offload_fuzz::Job {
    let mut random = offload_fuzz::Random(SEED);
    let mut xs = Vec::from_iter((0..LEN).map(|_| make(random.unit() * 100.0)));
    xs[PLANTED] = make(250.0);
    let picks = Vec::from_iter((0..LEN).map(|at| ((at + random.below(SPREAD)) % LEN) as u32));
    let mut starts = vec![0];
    while starts[starts.len() - 1] < LEN {
        let len = WIDTH as f64 * if IS_SKEWED { 0.1 / random.unit().max(1e-4) } else { 0.5 + random.unit() };
        starts.push(LEN.min(starts[starts.len() - 1] + len as usize));
    }
    let rows = Vec::from_iter(starts.windows(2).map(|ends| xs[ends[0]..ends[1]].to_vec()));
    let table = Vec::from_iter((0..256).map(|_| random.below(100) as W));
    let (mut out, mut bins) = (vec![0 as W; LEN.max(rows.len())], vec![1; BINS]);
    let mut records = vec![Record { value: 0 as W, weight: 1.0, tag: 0 }; LEN];
    Box::new(move |is_summed| {
        let (width, k, limit) = std::hint::black_box((WIDTH, 7 as W, LIMIT as W));
        let r = std::hint::black_box(run(width, k, limit, &xs, &picks, &starts, &rows, &table, &mut out, &mut bins, &mut records));
        let total = |all: &[W]| all.iter().map(|&it| it as f64).sum::<f64>();
        let stored = || {
            let fields = records.iter().map(|it| it.value as f64 + it.tag as f64);
            total(&out) + fields.chain(bins.iter().map(|&it| it as f64 - 1.0)).sum::<f64>()
        };
        if is_summed { stored() + SUM } else { 0.0 }
    })
}
";

pub struct Job {
    pub seed: u64,
    /// Its parts and sizes, in words.
    pub summary: String,
    options: &'static str,
    /// The text before and after the attribute.
    text: [String; 2],
}

fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.below(choices.len())]
}

/// A name, and the items `Element`, `make` and `read`.
fn element(random: &mut Random, number: &str) -> (String, String) {
    let (other, spare) = (pick(random, &NUMBERS), random.below(7));
    let (name, ty, make, read) = match random.below(10) {
        0..=4 => ("", "type Element = N;".into(), "x as N", "*e as W"),
        5..=6 => (
            " in structs",
            format!("#[derive(Clone)] pub struct Element {{ a: N, b: {other}, is_on: bool, spare: [f32; {spare}] }}"),
            "Element { a: x as N, b: x as _, is_on: x > 20.0, spare: Default::default() }",
            "if e.is_on { most(e.a as W, e.b as W) } else { 1 as W }",
        ),
        7 => (
            " in threes",
            "type Element = [N; 3];".into(),
            "[x as N; 3]",
            "(e[0] as W + e[1] as W + e[2] as W) / 3 as W",
        ),
        8 => (
            " in options",
            "type Element = Option<N>;".into(),
            "(x > 20.0).then_some(x as N)",
            "e.map_or(3 as W, |v| v as W)",
        ),
        _ => (
            " in enums",
            format!("#[derive(Clone)] pub enum Element {{ Empty, One(N), Two(N, {other}) }}"),
            "match x as u32 % 4 { 0 => Element::Empty, 1 => Element::Two(x as N, x as _), _ => Element::One(x as N) }",
            "match *e { Element::Empty => 0 as W, Element::One(a) => a as W, Element::Two(a, b) => (a as W + b as W) / 2 as W }",
        ),
    };
    let items = format!("{ty}\nfn make(x: f64) -> Element {{ {make} }}\nfn read(e: &Element) -> W {{ {read} }}");
    (format!("{number}{name}"), items)
}

pub fn job(seed: u64) -> Job {
    let random = &mut Random(Random(seed).bits());
    let number = pick(random, &NUMBERS);
    let work = if number.len() == 3 && number != "i16" { number } else { pick(random, &["i32", "u32", "f32"]) };
    let (is_float, (element, items)) = (work.starts_with('f'), element(random, number));
    let (term, formula) =
        pick(random, &[&ANY_TERMS[..], if is_float { &FLOAT_TERMS } else { &INTEGER_TERMS }].concat());

    let len = (3000.0 * 300f64.powf(random.unit())) as usize;
    let width = (2.0 * (len as f64 / 4.0).powf(random.unit())) as usize;
    let (limit, planted) = (pick(random, &[1, 5, 50, 95]), ((len - 1) as f64 * random.unit().powi(4)) as usize);
    let (bins, spread) = (1 << pick(random, &[8, 12, 18, 22]), pick(random, &[16, len]));
    let is_skewed = random.below(2) == 0;
    let (way, usage, returned, body, sum) = if random.below(5) < 3 {
        let ((path, values), [usage, returned, body, sum]) = (pick(random, &PATHS), pick(random, &USES));
        (path.to_owned(), usage, returned, body.replace('@', values), sum)
    } else {
        let ([name, count, values], [usage, result]) = (pick(random, &ROWS), pick(random, &ROW_USES));
        let body = format!("for i in 0..{count} {{ out[i] = {}; }}", result.replace('@', values));
        (format!("{name} ({width}{})", if is_skewed { ", skewed" } else { "" }), usage, "()", body, "0.0")
    };
    // A long `f32` sum would differ too much with its order.
    let sum_type = if is_float { "f64" } else { "u64" };
    let options = if is_float && random.below(2) == 0 { ", reassociate" } else { "" };

    let before = format!(
        "type N = {number};\ntype W = {work};\ntype Sum = {sum_type};\n\
         const SEED: u64 = {seed};\nconst LEN: usize = {len};\nconst WIDTH: usize = {width};\nconst LIMIT: usize = {limit};\n\
         const PLANTED: usize = {planted};\nconst BINS: usize = {bins};\nconst SPREAD: usize = {spread};\n\
         const IS_SKEWED: bool = {is_skewed};\n\
         #[derive(Clone)] pub struct Record {{ value: W, weight: f64, tag: u8 }}\n{items}\n\
         fn most(a: W, b: W) -> W {{ if a > b {{ a }} else {{ b }} }}\n\
         fn term(v: W, k: W, table: &[W]) -> W {{ {formula} }}\n#[inline(never)]\n"
    );
    let after = format!(
        "fn run(\n    width: usize, k: W, limit: W, xs: &[Element], picks: &[u32], starts: &[usize], rows: &[Vec<Element>],\n    \
         table: &[W], out: &mut [W], bins: &mut [u32], records: &mut [Record],\n) -> {returned} {{\n    {body}\n}}\n{}",
        INPUTS.replace("SUM", sum)
    );
    let summary = format!("{len} {element} as {work}, {way}, {term}, {usage}{options}");
    Job { seed, summary, options, text: [before, after] }
}

impl Job {
    pub fn source(&self, offloaded: bool) -> String {
        let attribute = format!("#[offload_rt::offload(best_effort{})]\n", self.options);
        self.text.join(if offloaded { &attribute } else { "" })
    }
}
