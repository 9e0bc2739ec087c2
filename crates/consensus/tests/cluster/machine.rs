//! A machine that remembers the number in each of its commands.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use parking_lot::Mutex;
use tribune_consensus::{Capture, Machine};

/// What a test sees of a machine.
#[derive(Default)]
pub struct View {
    pub published: Mutex<Vec<u64>>,
    pub restores: AtomicUsize,
}

pub struct Journal {
    numbers: Vec<u64>,
    /// Bytes added to each snapshot.
    ballast: u64,
    view: Arc<View>,
}

impl Journal {
    pub fn new(view: Arc<View>, ballast: u64) -> Self {
        Self { numbers: Vec::new(), ballast, view }
    }
}

pub fn command(number: u64, size: usize) -> Bytes {
    let mut command = vec![0; size.max(8)];
    command[..8].copy_from_slice(&number.to_be_bytes());
    command.into()
}

pub fn number(bytes: &[u8]) -> u64 {
    u64::from_be_bytes(*bytes.first_chunk().unwrap())
}

impl Machine for Journal {
    /// The outcome is the command's place in the journal.
    fn apply(&mut self, bytes: &[u8]) -> io::Result<Bytes> {
        self.numbers.push(number(bytes));
        Ok(command(self.numbers.len() as u64 - 1, 8))
    }

    fn publish(&mut self) {
        self.view.published.lock().clone_from(&self.numbers);
    }

    fn snapshot(&self) -> Capture {
        let (numbers, ballast) = (self.numbers.clone(), self.ballast);
        Box::new(move |to| {
            to.write_all(&(numbers.len() as u64).to_be_bytes())?;
            numbers.iter().try_for_each(|number| to.write_all(&number.to_be_bytes()))?;
            let block = vec![0; ballast.min(1 << 20) as usize];
            (0..ballast.div_ceil(1 << 20)).try_for_each(|_| to.write_all(&block))
        })
    }

    fn restore(&mut self, from: &mut dyn Read) -> io::Result<()> {
        let mut next = || {
            let mut bytes = [0; 8];
            from.read_exact(&mut bytes).map(|()| number(&bytes))
        };
        self.numbers = (0..next()?).map(|_| next()).collect::<io::Result<_>>()?;
        self.view.restores.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}
