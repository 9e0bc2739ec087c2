//! Extracts the descriptors of Envoy's API, by which the `envoy_*_json` overrides are read.
//! `envoy-types` ships them, but does not export them.

use std::env;
use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use prost::Message;
use prost_types::FileDescriptorSet;
use serde_json::Value;

fn main() -> Result<(), Box<dyn Error>> {
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["metadata", "--format-version=1", "--filter-platform", &env::var("TARGET")?]);
    let metadata: Value = serde_json::from_slice(&cargo.stderr(Stdio::inherit()).output()?.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest =
        packages.find(|it| it["name"] == "envoy-types").and_then(|it| it["manifest_path"].as_str());
    let source = Path::new(manifest.ok_or("envoy-types is not a dependency")?)
        .with_file_name("src/generated/types.bin");

    let mut descriptors = FileDescriptorSet::decode(&*fs::read(source)?)?;
    // Comments are most of their size.
    descriptors.file.iter_mut().for_each(|file| file.source_code_info = None);
    fs::write(Path::new(&env::var("OUT_DIR")?).join("envoy.bin"), descriptors.encode_to_vec())?;
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    Ok(())
}
