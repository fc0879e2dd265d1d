//! Looks at the IR between the stages: verifies it under `OFFLOAD_STRICT`, and keeps its text for `OFFLOAD_DUMP`.

use crate::ir::{self, Form, Region};
use crate::{dump, environment};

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
        self.texts.into_iter().for_each(dump::keep_stages);
    }
}

/// `Debug` is derived, so it shows whatever the printer might have left out.
fn reads_back(text: &str, region: &Region) -> Result<(), String> {
    let is_same = format!("{:?}", ir::parse(text)?) == format!("{region:?}");
    if is_same { Ok(()) } else { Err("the text reads back as another region".to_owned()) }
}
