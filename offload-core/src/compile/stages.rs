//! Looks at the IR between the stages: verifies it under `OFFLOAD_STRICT`, and keeps its text for `OFFLOAD_DUMP`.

use crate::config::environment;
use crate::ir::{self, Form, Region};
use std::sync::Mutex;

/// For each region of the function being expanded, the name and the IR of each stage that it has reached.
static TEXTS: Mutex<Vec<Vec<(&str, String)>>> = Mutex::new(Vec::new());

pub fn take_texts() -> Vec<Vec<(&'static str, String)>> {
    std::mem::take(&mut *TEXTS.lock().expect("nothing panics with the lock"))
}

/// One region's way through the pipeline.
pub struct Stages {
    verifies: bool,
    /// Each stage so far with its text, if that is wanted.
    texts: Option<Vec<(&'static str, String)>>,
}

impl Stages {
    pub fn new() -> Stages {
        Stages { verifies: environment::is_strict(), texts: environment::dump_folder().map(|_| Vec::new()) }
    }

    /// An ordinary build does not even ask for the `region`. The error is a fault of the compiler's, with its IR.
    pub fn after(&mut self, stage: &'static str, form: Form, region: impl FnOnce() -> Region) -> Result<(), String> {
        if !self.verifies && self.texts.is_none() {
            return Ok(());
        }
        let region = region();
        let text = self.texts.as_mut().map(|texts| {
            texts.push((stage, region.to_string()));
            &texts[texts.len() - 1].1
        });
        if !self.verifies {
            return Ok(());
        }
        let checked = ir::verify(&region, form).and_then(|()| text.map_or(Ok(()), |text| reads_back(text, &region)));
        checked.map_err(|fault| format!("after the stage `{stage}`, {fault}\n{region}"))
    }

    pub fn dump(self) {
        let mut regions = TEXTS.lock().expect("nothing panics with the lock");
        let new = self.texts.filter(|texts| !regions.contains(texts));
        regions.extend(new);
    }
}

/// `Debug` is derived, so it shows whatever the printer might have left out.
fn reads_back(text: &str, region: &Region) -> Result<(), String> {
    let is_same = format!("{:?}", ir::parse(text)?) == format!("{region:?}");
    if is_same { Ok(()) } else { Err("the text reads back as another region".to_owned()) }
}
