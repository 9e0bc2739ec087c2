#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| tribune_rpc::fuzz(bytes));
