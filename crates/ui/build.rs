//! Makes a file that is added to the UI cause a rebuild.

fn main() {
    println!("cargo::rerun-if-changed=assets");
}
