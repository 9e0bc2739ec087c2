#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| drop(tribune_acl::Rules::parse(text)));
