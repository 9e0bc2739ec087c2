//! As much of pprof's `profile.proto` as named stacks need. Text is an index into `strings`.

use std::collections::HashMap;

use prost::Message;

#[derive(Message)]
struct Profile {
    #[prost(message, required, tag = "1")]
    sample_type: ValueType,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
}

#[derive(Clone, Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, required, tag = "4")]
    line: Line,
}

#[derive(Clone, Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
}

/// Each sample is a stack, innermost first, and its value.
pub fn encode(
    name: &str,
    unit: &str,
    samples: impl Iterator<Item = (Vec<String>, i64)>,
) -> Vec<u8> {
    let mut profile = Profile {
        strings: vec![String::new(), name.into(), unit.into()],
        sample_type: ValueType { name: 1, unit: 2 },
        ..Profile::default()
    };
    // One number serves for a function, its location and its name.
    let mut numbers = HashMap::new();
    for (stack, value) in samples {
        let number = |function| {
            *numbers.entry(function).or_insert_with_key(|function: &String| {
                let id = profile.strings.len() as u64;
                profile.strings.push(function.clone());
                profile.functions.push(Function { id, name: id });
                profile.locations.push(Location { id, line: Line { function: id } });
                id
            })
        };
        let locations = stack.into_iter().map(number).collect();
        profile.samples.push(Sample { locations, values: vec![value] });
    }
    profile.encode_to_vec()
}
