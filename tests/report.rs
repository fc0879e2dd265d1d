//! The report shows that each plan is chosen for the loops that it is for, and says why where one is missed.

use std::fs;

use offload_suite::Project;

const CASES: &str = include_str!("kernels/plans/cases.rs");

#[test]
fn each_case_gets_its_plan() {
    let project = Project::new(env!("CARGO_TARGET_TMPDIR"), "plans", 2024, "");
    project.write("src/lib.rs", CASES);
    project.cargo(&["build"], &[("OFFLOAD_DUMP", "out")]);

    let (mut report, mut last, mut missing) = (String::new(), 0, Vec::new());
    for (line, number) in CASES.lines().map(str::trim).zip(1..) {
        if let Some((name, _)) = line.strip_prefix("pub fn ").and_then(|rest| rest.split_once('(')) {
            report = fs::read_to_string(project.path(&format!("out/plans.lib.{name}.report"))).unwrap();
        }
        let Some(words) = line.strip_prefix("//~ ") else {
            last = number;
            continue;
        };
        let after = report.lines().skip_while(|line| !line.trim_start().starts_with(&format!("{last} |"))).skip(1);
        let remarks = after.map_while(|line| line.trim_start().strip_prefix('|')).map(str::trim);
        if !Vec::from_iter(remarks).join(" ").contains(words) {
            missing.push(format!("line {last} lacks \"{words}\"\n{report}"));
        }
    }
    assert!(missing.is_empty(), "{}", missing.join("\n"));
}
