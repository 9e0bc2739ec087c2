#![no_main]

use tribune_model::{Instance, compile_filter};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(filter) = compile_filter::<Instance>(text) {
        let (node, service) = Default::default();
        filter.matches(&Instance { node, service, checks: vec![Default::default()] });
    }
});
