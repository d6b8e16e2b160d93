//! Runs candidate modules on a low-priority thread, after the answer has gone.

use std::collections::VecDeque;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use sartor::engine::{Json, Request, Subject};
use serde_json::{Value, json};

use crate::{Circumstances, Live, lanes};

/// When more are waiting, a comparison is dropped and counted.
const MAX_WAITING: usize = 16;
const MAX_SAMPLES: usize = 10;

type Comparison = Box<dyn FnOnce() + Send>;

static QUEUE: LazyLock<SyncSender<Comparison>> = LazyLock::new(|| {
    let (sender, receiver) = sync_channel::<Comparison>(MAX_WAITING);
    std::thread::spawn(move || {
        lanes::lower_priority();
        receiver.into_iter().for_each(|compare| compare());
    });
    sender
});

/// How one policy's candidate has fared since the last swap.
#[derive(Default)]
pub(crate) struct Tally(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    compared: u64,
    disagreements: u64,
    dropped: u64,
    /// The latest disagreements.
    samples: VecDeque<String>,
}

impl Tally {
    pub fn json(&self) -> Value {
        let counts = self.0.lock();
        json!({"compared": counts.compared, "disagreements": counts.disagreements, "dropped": counts.dropped, "samples": counts.samples})
    }
}

impl Live {
    /// Later gives `object` to the candidate of the policy at `position`, as `request` gave it to the live module.
    pub(crate) fn shadow(self: &Arc<Self>, position: usize, object: Json, request: &Request) {
        let (live, circumstances) = (self.clone(), Circumstances::of(request));
        let compare = move || {
            let request = circumstances.request(&live, None);
            let disagreement = live.set.policies()[position]
                .trial
                .as_ref()
                .and_then(|trial| trial.disagreement(&object, &request));
            let mut counts = live.tallies[position].0.lock();
            counts.compared += 1;
            if let Some(how) = disagreement {
                counts.disagreements += 1;
                counts.samples.push_front(format!("{}: {how}", Subject::of(&object, &request)));
                counts.samples.truncate(MAX_SAMPLES);
            }
        };
        if QUEUE.try_send(Box::new(compare)).is_err() {
            self.tallies[position].0.lock().dropped += 1;
        }
    }
}
