//! foca: random probes, direct and indirect, and suspicions with their refutations.
//!
//! It holds only the live members of the roster. It is never allowed to declare one down, nor to
//! hear that from a peer, because its verdicts are final and it cannot tell when it is starved.

use std::num::NonZeroUsize;
use std::time::Duration;

use foca::{
    AccumulatingRuntime, Codec, Foca, Header, Member, Message, NoCustomBroadcast,
    OwnedNotification, PostcardCodec,
};
use tribune_model::Coordinate;

use super::{Dice, Node, Time, Timer};
use crate::Tuning;
use crate::wire::{Body, Id, NameHash};

/// Leaves room in a packet for our own header and a coordinate.
const MAX_MESSAGE_BYTES: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

type Detector = Foca<Id, PostcardCodec, Dice, NoCustomBroadcast>;
type Output = AccumulatingRuntime<Id>;

impl foca::Identity for Id {
    type Addr = NameHash;

    fn renew(&self) -> Option<Self> {
        None
    }

    fn addr(&self) -> NameHash {
        self.name
    }

    fn win_addr_conflict(&self, other: &Self) -> bool {
        self.generation > other.generation
    }
}

pub struct Swim {
    foca: Detector,
    /// The probe in flight, and when it left.
    probe: Option<(Id, foca::ProbeNumber, Time)>,
}

impl Swim {
    pub fn new(id: Id, tuning: &Tuning, dice: Dice) -> Self {
        let config = foca::Config {
            // The indirect probes need their time too.
            probe_period: tuning.probe_interval.max(tuning.probe_timeout * 3 / 2),
            probe_rtt: tuning.probe_timeout,
            remove_down_after: Some(Duration::ZERO),
            max_packet_size: MAX_MESSAGE_BYTES,
            ..foca::Config::simple()
        };
        Self { foca: Foca::new(id, config, dice, PostcardCodec), probe: None }
    }
}

impl Node {
    pub(super) fn swim_timer(&mut self, timer: foca::Timer<Id>) {
        self.drive(|foca, output| foca.handle_timer(timer, output));
    }

    pub(super) fn swim_member(&mut self, id: Id, is_live: bool) {
        let member = if is_live { Member::alive(id) } else { Member::down(id) };
        self.drive(|foca, output| foca.apply_many([member].into_iter(), false, output));
    }

    pub(super) fn swim_renew(&mut self) {
        let id = self.id;
        self.drive(|foca, output| {
            foca.change_identity(id, &mut *output)?;
            // Probing stops with the old identity, and any update restarts it.
            foca.apply_many(std::iter::empty(), false, output)
        });
    }

    pub(super) fn swim_packet(&mut self, from: Id, data: &[u8], coordinate: Option<Coordinate>) {
        let mut rest = data;
        let Some(header) = read_header(&mut rest).filter(|header| header.src == from) else {
            return;
        };
        if header.dst != self.id {
            return self.send_to(from.name, self.introduction());
        }
        if let Message::Ack(number) = header.message
            && let Some((.., sent)) = self.swim.probe.take_if(|p| (p.0, p.1) == (from, number))
            && let Some(coordinate) = coordinate.filter(Coordinate::is_valid)
        {
            // A starved node would measure its own delays.
            if self.health.score() == 0 {
                self.vivaldi.observe(from.name, &coordinate, self.now - sent, &mut self.dice);
            }
            self.roster.place(from.name, coordinate);
        }
        // After the header come a count of two bytes and the updates, which we sift.
        let head = &data[..data.len() - rest.len()];
        let mut rest = rest.get(2..).unwrap_or_default();
        let updates: Vec<Member<Id>> =
            std::iter::from_fn(|| PostcardCodec.decode_member(&mut rest).ok())
                .filter(|update: &Member<Id>| update.state() != foca::State::Down)
                .filter(|update| *update.id() == self.id || self.roster.is_live(*update.id()))
                .collect();
        self.drive(|foca, output| {
            foca.apply_many(updates.into_iter(), true, &mut *output)?;
            foca.handle_data(head, output)
        });
    }

    fn drive(&mut self, step: impl FnOnce(&mut Detector, &mut Output) -> Result<(), foca::Error>) {
        let mut output = Output::new();
        // foca reports odd input and late timers as errors, and recovers from both by itself.
        let _ = step(&mut self.swim.foca, &mut output);
        while let Some((to, data)) = output.to_send() {
            let mut coordinate = None;
            match read_header(&mut &data[..]).map(|header| header.message) {
                Some(Message::Ping(number)) => self.swim.probe = Some((to, number, self.now)),
                Some(Message::Ack(_)) => coordinate = Some(self.coordinate().clone()),
                _ => {}
            }
            self.send_to(to.name, Body::Swim(data.into(), coordinate));
        }
        while let Some((delay, timer)) = output.to_schedule() {
            match timer {
                foca::Timer::ChangeSuspectToDown { member_id, .. } => self.suspect(member_id.name),
                foca::Timer::RemoveDown(_) => self.swim_timer(timer),
                _ => self.after(delay, Timer::Swim(timer)),
            }
        }
        while let Some(notification) = output.to_notify() {
            // foca has run out of incarnation numbers.
            if notification == OwnedNotification::Defunct {
                self.renew(self.id.generation);
            }
        }
    }
}

fn read_header(data: &mut &[u8]) -> Option<Header<Id>> {
    PostcardCodec.decode_header(data).ok()
}
