//! All else is in the library, so that `cargo xtask release` can link it again in seconds.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tribune::run()
}
