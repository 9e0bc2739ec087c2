//! Answers that are computed once, rendered once for each format, and shared by all readers.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tribune_model::{Answer, Index};

#[derive(Clone, Debug)]
pub struct Reply {
    /// When anything that the answer rests on last changed. Never 0.
    pub index: Index,
    pub shared: Arc<Shared>,
    /// Whether an earlier reader had already paid for the answer.
    pub reused: bool,
    /// Whether rows were left out because the caller, who is not anonymous, may not see them.
    pub filtered: bool,
    pub known_leader: bool,
    /// How long ago the answering server last heard from the leader.
    pub last_contact: Duration,
}

impl Reply {
    pub fn answer(&self) -> &Answer {
        &self.shared.answer
    }
}

/// An answer, and what the edges have made of it.
#[derive(Debug)]
pub struct Shared {
    pub answer: Answer,
    renderings: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Shared {
    pub fn new(answer: Answer) -> Arc<Self> {
        Arc::new(Self { answer, renderings: Mutex::default() })
    }

    /// The rendering of type `R` that `fits`, made by the first reader to need it.
    ///
    /// An edge keeps a few formats under one type by storing in `R` what tells them apart.
    /// `render` must not ask this answer for another rendering.
    pub fn rendered<R: Any + Send + Sync>(
        &self,
        fits: impl Fn(&R) -> bool,
        render: impl FnOnce(&Answer) -> R,
    ) -> Arc<R> {
        // Rendering under the lock is what keeps a thousand woken watchers from each doing it.
        let mut renderings = self.renderings.lock();
        let known = renderings.iter().find(|known| known.downcast_ref().is_some_and(&fits));
        if let Some(Ok(known)) = known.cloned().map(Arc::downcast) {
            return known;
        }
        if renderings.len() == MAX_RENDERINGS {
            renderings.remove(0);
        }
        let rendering = Arc::new(render(&self.answer));
        renderings.push(rendering.clone());
        rendering
    }
}

/// Bounds the memory of one answer, whatever formats are asked for.
const MAX_RENDERINGS: usize = 6;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_is_rendered_once() {
        let shared = Shared::new(Answer::Keys(vec![]));
        let render = |format: u8| shared.rendered(|known: &u8| *known == format, |_| format);
        let (first, other) = (render(1), render(2));
        assert!(Arc::ptr_eq(&first, &render(1)));
        assert!(Arc::ptr_eq(&other, &render(2)));
        assert_eq!(*shared.rendered(|_: &&str| true, |_| "another type"), "another type");
    }
}
