//! Each refusal that ends with an edit is mended by that edit.

use offload_suite::Project;

/// A function's body with a gap, what fills it before and after the edit, and the end of the message.
const CASES: [(&str, [&str; 2], &str); 6] = [
    (
        "let bytes: &mut [u8] = bytemuck::cast_slice_mut(xs); println!(); GAP { *x = x.rotate_left(8); }",
        [
            "for x in bytemuck::cast_slice_mut::<u8, u32>(bytes)",
            "let words = bytemuck::cast_slice_mut::<u8, u32>(bytes); for x in words",
        ],
        "if it casts a slice, do that before the loop",
    ),
    (
        "let mut rng = SmallRng::seed_from_u64(1); for i in 0..xs.len() { GAP xs[i] = rng.random(); }",
        ["", "let mut rng = SmallRng::seed_from_u64(1 + i as u64);"],
        "as in `let mut rng = SmallRng::seed_from_u64(seed + i as u64);`",
    ),
    (
        "GAP for k in 0..n { t[k] = *x + k as f32; } *x = t[*x as usize % 3]; }",
        ["let mut t = vec![0.0; 9]; for x in xs {", "for x in xs { let mut t = vec![0.0; 9];"],
        "declare it inside the loop",
    ),
    (
        "GAP",
        ["for x in xs { *x += TABLE[0]; }", "let table = &*TABLE; for x in xs { *x += table[0]; }"],
        "take a reference to its value before the loop",
    ),
    (
        "let mut own = Image { data: xs.as_mut_ptr() }; let image = black_box(&raw mut own); println!();
         GAP for i in 0..n { unsafe { *(*image).data.add(i) *= 2.0 } }",
        ["", "let image = unsafe { &*image };"],
        "as in `let image = &*image;`, or a `Vec` of slices for rows",
    ),
    (
        "let table = GAP; xs[0] = table[[1, 1]];",
        [
            "Array2::from_shape_fn((n, n), |(i, j)| (i * j) as f32)",
            "{ let mut t = Array2::zeros((n, n)); for i in 0..n { for j in 0..n { t[[i, j]] = (i * j) as f32; } } t }",
        ],
        "write `for` loops over the indices to have one for all",
    ),
];

fn program(edited: bool) -> String {
    let function = |(number, (body, gaps, _)): (usize, &(&str, [&str; 2], &str))| {
        let body = body.replace("GAP", gaps[usize::from(edited)]);
        format!("#[offload_rt::offload] fn case_{number}(n: usize, xs: &mut [f32]) {{ {body} }}\n")
    };
    let calls = String::from_iter((0..CASES.len()).map(|number| format!("case_{number}(5, &mut [1.0; 100]);")));
    format!(
        "#![allow(unused)]
        use std::hint::black_box;
        use ndarray::Array2;
        use rand::{{Rng, SeedableRng, rngs::SmallRng}};
        struct Image {{ data: *mut f32 }}
        static TABLE: std::sync::LazyLock<Vec<f32>> = std::sync::LazyLock::new(|| vec![2.0]);
        {} fn main() {{ {calls} }}",
        String::from_iter(CASES.iter().enumerate().map(function))
    )
}

#[test]
fn the_edit_works() {
    let project = Project::new(
        env!("CARGO_TARGET_TMPDIR"),
        "advice",
        2024,
        "bytemuck = \"1\"\nndarray = \"0.16\"\nrand = \"0.9\"",
    );
    project.write("src/main.rs", &program(false));
    let refusals = project.try_cargo(&["build"], &[]).stderr;
    for (_, _, advice) in CASES {
        assert!(refusals.contains(&format!("{advice}\n")), "{advice} is not in\n{refusals}");
    }
    project.write("src/main.rs", &program(true));
    let log = project.cargo(&["run"], &[]).stderr;
    for number in 0..CASES.len() {
        assert!(log.contains(&format!("fn=case_{number} device=cpu kernels=1 ")) && !log.contains("warning"), "{log}");
    }
}
