//! HCL and JSON, and the config entry that a document may be.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    drop(tribune_hcl::parse_json(text));
    if let Ok(entries) = tribune_hcl::parse(text) {
        drop(tribune_model::ConfigEntry::from_document(tribune_hcl::to_json(&entries)));
    }
});
