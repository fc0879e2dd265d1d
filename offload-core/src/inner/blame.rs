//! From rustc's errors in the inner run to the candidates that have caused them.

use std::collections::{BTreeMap, HashMap};

use tinyjson::JsonValue;

use super::FUNCTION;

/// A candidate or a whole function, with its place in the source.
pub struct Stretch {
    pub id: (u64, usize),
    file: String,
    range: [(usize, usize); 2],
}

/// One of rustc's errors, with each place that it mentions.
pub struct Error {
    pub message: String,
    is_mismatch: bool,
    places: Vec<(String, (usize, usize))>,
}

pub fn stretch(line: &str) -> Option<Stretch> {
    let mut words = line.splitn(7, ' ');
    let [key, number, a, b, c, d] = [(); 6].map(|()| words.next()?.parse::<usize>().ok());
    Some(Stretch { id: (key? as u64, number?), range: [(a?, b?), (c?, d?)], file: words.next()?.to_owned() })
}

/// The outermost candidate that an error touches, or all of them. If it touches none, the same among those of its function.
pub fn culprits(
    error: &Error,
    stretches: &[Stretch],
    rejected: &BTreeMap<(u64, usize), String>,
    all: bool,
) -> Vec<(u64, usize)> {
    let touched = |it: &&Stretch| {
        error.places.iter().any(|(file, at)| *file == it.file && (it.range[0]..=it.range[1]).contains(at))
    };
    let is_left = |it: &&Stretch| it.id.1 != FUNCTION && !rejected.contains_key(&it.id);
    let mut found = Vec::from_iter(stretches.iter().filter(is_left).filter(touched).map(|it| it.id));
    if found.is_empty() || all {
        let functions = Vec::from_iter(stretches.iter().filter(touched).map(|it| it.id.0));
        found = stretches.iter().filter(is_left).map(|it| it.id).filter(|id| functions.contains(&id.0)).collect();
    }
    // A candidate's number is above those within it.
    // Where a value's type differs between a candidate and its copy, those around it are not to blame.
    if error.is_mismatch {
        found.reverse();
    }
    let outermost = HashMap::<u64, usize>::from_iter(found.iter().copied());
    if all { found } else { outermost.into_iter().collect() }
}

pub fn error(json: &JsonValue) -> Option<Error> {
    fn gather(json: &JsonValue, places: &mut Vec<(String, (usize, usize))>) {
        json.get::<Vec<JsonValue>>().into_iter().flatten().for_each(|item| gather(item, places));
        let Some(fields) = json.get::<HashMap<String, JsonValue>>() else { return };
        let number = |name| Some(*fields.get(name)?.get::<f64>()? as usize);
        let place = || {
            Some((fields.get("file_name")?.get::<String>()?.clone(), (number("line_start")?, number("column_start")?)))
        };
        places.extend(place());
        fields.values().for_each(|field| gather(field, places));
    }
    let text = |name| json.get::<HashMap<String, JsonValue>>()?.get(name)?.get::<String>().cloned();
    let mut error = Error {
        message: text("message").filter(|_| text("level").is_some_and(|level| level.starts_with("error")))?,
        is_mismatch: text("message").is_some_and(|it| it.contains("have incompatible types")),
        places: Vec::new(),
    };
    gather(json, &mut error.places);
    Some(error)
}
