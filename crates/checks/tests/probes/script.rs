use std::path::Path;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tribune_model::Probe;
use tribune_model::Status::{Critical, Passing, Warning};

use crate::{BRIEF, PATIENT, outcome, prober, run};

fn program(args: &[&str]) -> Probe {
    Probe::Script { args: args.iter().map(|&arg| arg.into()).collect() }
}

fn shell(script: &str) -> Probe {
    program(&["sh", "-c", script])
}

#[tokio::test]
async fn the_exit_code_decides() {
    let cases = [
        (shell("echo a; echo b >&2; cat; echo c"), Passing, "a\nb\nc\n"),
        (shell("echo low disk; exit 1"), Warning, "low disk\n"),
        (shell(r"printf 'a\377'; exit 2"), Critical, "a\u{fffd}"),
        (shell("kill -9 $$"), Critical, ""),
        (program(&["echo", "$HOME; *"]), Passing, "$HOME; *\n"),
        (program(&["/no/such"]), Critical, "fork/exec /no/such: no such file or directory"),
        (program(&["no-such"]), Critical, "exec: \"no-such\": executable file not found in $PATH"),
    ];
    for (probe, status, output) in cases {
        assert_eq!(run(probe).await, outcome(status, output));
    }
}

#[tokio::test]
async fn long_output_keeps_its_end() {
    let prober = prober().with_output_max_size(4);
    assert_eq!(prober.run(&shell("printf abcd"), PATIENT).await.output, "abcd");
    let long = shell("head -c 100000 /dev/zero; printf ab; printf cde");
    assert_eq!(prober.run(&long, PATIENT).await.output, "Captured 4 of 100005 bytes\n...\nbcde");
}

#[tokio::test]
async fn a_script_that_never_ends_times_out() {
    let expected = outcome(Critical, "Timed out (50ms) running check");
    assert_eq!(prober().run(&program(&["sleep", "600"]), BRIEF).await, expected);
    assert!(prober().run(&program(&["yes"]), BRIEF).await.output.starts_with(&expected.output));
}

/// A script that exits at once, leaving a child that says "up" into a pipe and holds it open for as long as it lives.
fn orphaning(directory: &Path) -> (Probe, pipe::Receiver) {
    let path = directory.join("alive");
    nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let receiver = pipe::OpenOptions::new().open_receiver(&path).unwrap();
    let script = r#"echo started; (exec 3>"$0"; printf up >&3; exec sleep 600) &"#;
    (program(&["sh", "-c", script, path.to_str().unwrap()]), receiver)
}

async fn assert_dies(mut alive: pipe::Receiver) {
    assert_eq!(tokio::time::timeout(PATIENT, alive.read(&mut [0])).await.unwrap().unwrap(), 0);
}

#[tokio::test]
async fn the_whole_group_dies_at_the_timeout() {
    let directory = tempfile::tempdir().unwrap();
    let (probe, mut alive) = orphaning(directory.path());
    let running = tokio::spawn(async move { prober().run(&probe, Duration::from_secs(300)).await });
    alive.read_exact(&mut [0; 2]).await.unwrap();
    tokio::time::pause();
    assert_eq!(
        running.await.unwrap(),
        outcome(Critical, "Timed out (5m0s) running check\n\nstarted\n")
    );
    tokio::time::resume();
    assert_dies(alive).await;
}

#[tokio::test]
async fn the_whole_group_dies_with_the_future() {
    let directory = tempfile::tempdir().unwrap();
    let (probe, mut alive) = orphaning(directory.path());
    let running = tokio::spawn(async move { prober().run(&probe, Duration::MAX).await });
    alive.read_exact(&mut [0; 2]).await.unwrap();
    running.abort();
    assert_dies(alive).await;
}
