//! From rustc's errors in the inner run to the candidates that have caused them.

use std::collections::{BTreeMap, HashMap};

use tinyjson::JsonValue;

use super::FUNCTION;

/// A candidate or a whole function, with its place in the source.
pub struct Passage {
    pub id: (u64, usize),
    is_tail: bool,
    file: String,
    range: [(usize, usize); 2],
}

/// Which of the candidates around an error have caused it.
#[derive(Clone, Copy, PartialEq)]
enum Blame {
    Outermost,
    /// Its value's type differs from that of its copy, or it hides a `break`, a `continue` or a first assignment.
    Innermost,
    /// A macro hides a `return`.
    AllButTails,
}

/// One of rustc's errors, with each place that it mentions.
pub struct Error {
    pub message: String,
    blame: Blame,
    places: Vec<SourcePoint>,
    /// Those among them that are in a macro's expansion.
    expansions: Vec<SourcePoint>,
}

/// A file, a line and a column.
type SourcePoint = (String, (usize, usize));

pub fn stretch(line: &str) -> Option<Passage> {
    let mut words = line.splitn(8, ' ');
    let [key, number, is_tail, a, b, c, d] = [(); 7].map(|()| words.next()?.parse::<usize>().ok());
    Some(Passage {
        id: (key? as u64, number?),
        is_tail: is_tail? == 1,
        range: [(a?, b?), (c?, d?)],
        file: words.next()?.to_owned(),
    })
}

/// The candidates to leave out among those that an error touches, or else among those of its function.
pub fn culprits(
    error: &Error,
    stretches: &[Passage],
    rejected: &BTreeMap<(u64, usize), String>,
    all: bool,
) -> Vec<(u64, usize)> {
    let touched = |it: &&Passage| {
        error.places.iter().any(|(file, at)| *file == it.file && (it.range[0]..=it.range[1]).contains(at))
    };
    let is_left = |it: &&Passage| it.id.1 != FUNCTION && !rejected.contains_key(&it.id);
    let mut found = Vec::from_iter(stretches.iter().filter(is_left).filter(touched).map(|it| it.id));
    let inner = Vec::from_iter(stretches.iter().filter(|it| found.contains(&it.id) && !it.is_tail).map(|it| it.id));
    if error.blame == Blame::AllButTails && !inner.is_empty() && !all {
        return inner;
    }
    // An error about a closure names its first token, and those around it may well compile.
    let starts_there = |it: &&Passage| {
        found.contains(&it.id) && error.expansions.iter().any(|(file, at)| (file, at) == (&it.file, &it.range[0]))
    };
    let named = Vec::from_iter(stretches.iter().filter(starts_there).map(|it| it.id));
    if error.blame == Blame::Outermost && !named.is_empty() {
        found = named;
    }
    if found.is_empty() || all {
        let functions = Vec::from_iter(stretches.iter().filter(touched).map(|it| it.id.0));
        found = stretches.iter().filter(is_left).map(|it| it.id).filter(|id| functions.contains(&id.0)).collect();
    }
    // A candidate's number is above those within it.
    if error.blame == Blame::Innermost {
        found.reverse();
    }
    let outermost = HashMap::<u64, usize>::from_iter(found.iter().copied());
    if all { found } else { outermost.into_iter().collect() }
}

pub fn error(json: &JsonValue) -> Option<Error> {
    fn gather(json: &JsonValue, error: &mut Error) {
        json.get::<Vec<JsonValue>>().into_iter().flatten().for_each(|item| gather(item, error));
        let Some(fields) = json.get::<HashMap<String, JsonValue>>() else { return };
        let number = |name| Some(*fields.get(name)?.get::<f64>()? as usize);
        let place = || {
            Some((fields.get("file_name")?.get::<String>()?.clone(), (number("line_start")?, number("column_start")?)))
        };
        error.places.extend(place());
        error.expansions.extend(place().filter(|_| fields.get("expansion").is_some_and(|it| !it.is_null())));
        fields.values().for_each(|field| gather(field, error));
    }
    let text = |name| json.get::<HashMap<String, JsonValue>>()?.get(name)?.get::<String>().cloned();
    let code = json
        .get::<HashMap<String, JsonValue>>()?
        .get("code")
        .and_then(|it| it.get::<HashMap<String, JsonValue>>()?.get("code")?.get::<String>());
    let blame = match code.map(String::as_str) {
        Some("E0308") if text("message")?.contains("have incompatible types") => Blame::Innermost,
        Some("E0267" | "E0767" | "E0384" | "E0594") => Blame::Innermost,
        Some("E0308" | "E0277" | "E0069") => Blame::AllButTails,
        _ => Blame::Outermost,
    };
    let mut error = Error {
        message: text("message").filter(|_| text("level").is_some_and(|level| level.starts_with("error")))?,
        blame,
        places: Vec::new(),
        expansions: Vec::new(),
    };
    gather(json, &mut error);
    Some(error)
}

impl Error {
    /// Why a candidate is left out, in words for the user.
    pub fn objection(&self) -> String {
        match self.blame {
            Blame::AllButTails => {
                "a macro in it returns from the function; write the `return` or the `?` out".to_owned()
            }
            _ => format!("it cannot be moved into a closure: {}", self.message),
        }
    }
}
