//! One TLS session, with no socket. It is on rustls's unbuffered API, so between records it holds
//! only its keys, and the caller decides how much one system call carries.

use std::io;

use rustls::CommonState;
use rustls::client::UnbufferedClientConnection;
use rustls::pki_types::CertificateDer;
use rustls::server::UnbufferedServerConnection;
use rustls::unbuffered::{ConnectionState, EncodeError, EncodeTlsData, UnbufferedStatus};

use super::explain;

/// The largest handshake message, with room for the records that it came in.
const MAX_UNFINISHED: usize = 96 << 10;
/// More than encryption adds to the few records of one read, with a key update before them.
const SEALING_ROOM: usize = 1024;

pub struct Session {
    side: Box<Side>,
    /// The start of a record or handshake message whose end has not arrived.
    unfinished: Vec<u8>,
    has_peer_closed: bool,
}

enum Side {
    Client(UnbufferedClientConnection),
    Server(UnbufferedServerConnection),
}

#[derive(Clone, Copy)]
pub enum Outgoing<'a> {
    Nothing,
    Data(&'a [u8]),
    /// The peer may still send.
    End,
}

#[derive(Default)]
pub struct Output {
    pub for_application: Buffer,
    pub for_peer: Buffer,
}

enum Progress {
    More,
    PeerClosed,
    Done,
}

impl Session {
    pub fn client(connection: UnbufferedClientConnection) -> Self {
        Self::new(Side::Client(connection))
    }

    pub fn server(connection: UnbufferedServerConnection) -> Self {
        Self::new(Side::Server(connection))
    }

    fn new(side: Side) -> Self {
        Self { side: Box::new(side), unfinished: Vec::new(), has_peer_closed: false }
    }

    pub fn is_handshaking(&self) -> bool {
        self.state().is_handshaking()
    }

    pub fn has_peer_closed(&self) -> bool {
        self.has_peer_closed
    }

    pub fn peer_certificate(&self) -> Option<&CertificateDer<'static>> {
        self.state().peer_certificates()?.first()
    }

    /// What must come before new bytes in the input of [`Self::receive`].
    pub fn unfinished(&self) -> &[u8] {
        &self.unfinished
    }

    /// After an error, `output` has the alert that tells the peer why.
    pub fn receive(&mut self, input: &mut [u8], output: &mut Output) -> io::Result<()> {
        let used = self.advance(input, Outgoing::Nothing, output)?;
        if input.len() - used > MAX_UNFINISHED {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a TLS message is too large"));
        }
        self.unfinished = input[used..].to_vec();
        Ok(())
    }

    pub fn send(&mut self, outgoing: Outgoing<'_>, output: &mut Output) -> io::Result<()> {
        // rustls keeps offsets into a handshake message that it has only part of.
        let mut unfinished = std::mem::take(&mut self.unfinished);
        let used = self.advance(&mut unfinished, outgoing, output)?;
        unfinished.drain(..used);
        self.unfinished = unfinished;
        Ok(())
    }

    /// Returns how much of `input` is finished with.
    fn advance(
        &mut self,
        input: &mut [u8],
        outgoing: Outgoing<'_>,
        output: &mut Output,
    ) -> io::Result<usize> {
        let mut used = 0;
        loop {
            match self.step(&mut input[used..], &mut used, outgoing, output) {
                Ok(Progress::More) => {}
                Ok(Progress::PeerClosed) => self.has_peer_closed = true,
                Ok(Progress::Done) => return Ok(used),
                Err(error) => {
                    while self.state().wants_write()
                        && self.step(&mut [], &mut used, Outgoing::Nothing, output).is_ok()
                    {
                    }
                    return Err(error);
                }
            }
        }
    }

    fn step(
        &mut self,
        input: &mut [u8],
        used: &mut usize,
        outgoing: Outgoing<'_>,
        output: &mut Output,
    ) -> io::Result<Progress> {
        match &mut *self.side {
            Side::Client(side) => act(side.process_tls_records(input), used, outgoing, output),
            Side::Server(side) => act(side.process_tls_records(input), used, outgoing, output),
        }
    }

    fn state(&self) -> &CommonState {
        match &*self.side {
            Side::Client(side) => side,
            Side::Server(side) => side,
        }
    }
}

fn act<Data>(
    status: UnbufferedStatus<'_, '_, Data>,
    used: &mut usize,
    outgoing: Outgoing<'_>,
    Output { for_application, for_peer }: &mut Output,
) -> io::Result<Progress> {
    *used += status.discard;
    match (status.state.map_err(explain)?, outgoing) {
        (ConnectionState::ReadTraffic(mut records), _) => {
            while let Some(record) = records.next_record() {
                let record = record.map_err(explain)?;
                *used += record.discard;
                for_application.extend(record.payload);
            }
        }
        (ConnectionState::EncodeTlsData(message), _) => encode(message, for_peer)?,
        (ConnectionState::TransmitTlsData(messages), _) => messages.done(),
        (ConnectionState::PeerClosed, _) => return Ok(Progress::PeerClosed),
        (_, Outgoing::Nothing) => return Ok(Progress::Done),
        (ConnectionState::WriteTraffic(mut traffic), _) => {
            let written = match outgoing {
                Outgoing::Data(data) => {
                    traffic.encrypt(data, for_peer.spare(data.len() + SEALING_ROOM))
                }
                _ => traffic.queue_close_notify(for_peer.spare(SEALING_ROOM)),
            };
            for_peer.advance(written.map_err(io::Error::other)?);
            return Ok(Progress::Done);
        }
        _ => return Err(io::ErrorKind::NotConnected.into()),
    }
    Ok(Progress::More)
}

fn encode<Data>(mut message: EncodeTlsData<'_, Data>, buffer: &mut Buffer) -> io::Result<()> {
    let size = match message.encode(&mut []) {
        Err(EncodeError::InsufficientSize(lack)) => lack.required_size,
        other => return other.map(drop).map_err(io::Error::other),
    };
    let written = message.encode(buffer.spare(size)).map_err(io::Error::other)?;
    buffer.advance(written);
    Ok(())
}

/// Bytes that are written in place. Unlike a `Vec`'s, its spare room is zeroed only once.
#[derive(Default)]
pub struct Buffer {
    room: Vec<u8>,
    length: usize,
}

impl Buffer {
    /// Half a page. rustls copies records to and from page-aligned memory, shifted by their headers,
    /// and some AMD processors copy 20 times slower to a place 1 to 31 bytes further into a page.
    const SKEW: usize = 2048;

    pub fn spare(&mut self, size: usize) -> &mut [u8] {
        let start = Self::SKEW + self.length;
        if self.room.len() < start + size {
            self.room.resize(start + size, 0);
        }
        &mut self.room[start..start + size]
    }

    pub fn advance(&mut self, written: usize) {
        self.length += written;
    }

    pub fn extend(&mut self, bytes: &[u8]) {
        self.spare(bytes.len()).copy_from_slice(bytes);
        self.advance(bytes.len());
    }

    /// Its contents, after which it is empty.
    pub fn take(&mut self) -> &mut [u8] {
        let length = std::mem::take(&mut self.length);
        self.spare(length)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use serde_json::json;
    use tribune_mesh::{Realm, ca};
    use tribune_model::{CaConfig, CaRoots, Leaf, MeshTls, ServiceName, Subject, Timestamp};

    use super::*;
    use crate::tls::Credentials;

    fn credentials(max_version: &str) -> Credentials {
        let realm = Realm { trust_domain: "t.consul".into(), datacenter: "dc1".into() };
        let (settings, now) = (CaConfig::built_in(Default::default()).settings(), Timestamp::now());
        let mut root = ca::Root::new(&settings.unwrap(), &realm.trust_domain, 1, now).unwrap();
        root.public.active = true;
        let trust_domain = realm.trust_domain.clone();
        let roots =
            Arc::new(CaRoots { trust_domain, roots: vec![root.public], ..Default::default() });
        let (private_key, request) = ca::signing_request(&[]).unwrap();
        let order = ca::Order {
            subject: &Subject::Service(ServiceName::new("db")),
            request: &request,
            datacenter: "dc1",
            lifetime: Duration::from_secs(3600),
            serial: 2,
            now,
        };
        let issued = ca::Signer::new(roots.clone(), &root.private_key).unwrap().sign(&order);
        let leaf = Leaf { chain: issued.unwrap().chain, private_key, ..Leaf::default() };
        let tls = json!({"Outgoing": {"TLSMaxVersion": max_version}});
        let tls: MeshTls = serde_json::from_value(tls).unwrap();
        Credentials::new(&realm, &roots, &leaf, &tls).unwrap()
    }

    /// Hands over what is waiting, in pieces, with a turn at sending between any two.
    fn pass(
        from: &mut Output,
        to: &mut Session,
        output: &mut Output,
        size: usize,
    ) -> io::Result<()> {
        from.for_peer.take().chunks(size).try_for_each(|piece| {
            to.receive(&mut [to.unfinished(), piece].concat(), output)?;
            to.send(Outgoing::Nothing, output)
        })
    }

    #[test]
    fn records_may_be_cut_anywhere_and_each_direction_ends_alone() {
        let message: Vec<u8> = (0..40_000u32).map(|n| (n % 251) as u8).collect();
        for (version, size) in [("TLSv1_3", 1), ("TLSv1_3", 9999), ("TLSv1_2", 7)] {
            let (credentials, db) = (credentials(version), ServiceName::new("db"));
            let mut client = credentials.connect(&db, "not a host".into()).unwrap();
            let mut server = credentials.accept().unwrap();
            let (mut of_client, mut of_server) = (Output::default(), Output::default());
            client.send(Outgoing::Nothing, &mut of_client).unwrap();
            for _ in 0..2 {
                pass(&mut of_client, &mut server, &mut of_server, size).unwrap();
                pass(&mut of_server, &mut client, &mut of_client, size).unwrap();
            }
            assert_eq!(credentials.peer_of(&server).unwrap(), db);

            client.send(Outgoing::Data(&message), &mut of_client).unwrap();
            client.send(Outgoing::End, &mut of_client).unwrap();
            pass(&mut of_client, &mut server, &mut of_server, size).unwrap();
            assert!(server.has_peer_closed() && *of_server.for_application.take() == *message);
            assert_eq!(server.unfinished.capacity(), 0);

            server.send(Outgoing::Data(b"reply"), &mut of_server).unwrap();
            pass(&mut of_server, &mut client, &mut of_client, size).unwrap();
            assert!(!client.has_peer_closed() && of_client.for_application.take() == b"reply");
        }
    }

    #[test]
    fn a_refusal_is_explained_at_both_ends() {
        let credentials = credentials("TLSv1_3");
        let mut client = credentials.connect(&ServiceName::new("web"), "web".into()).unwrap();
        let mut server = credentials.accept().unwrap();
        let (mut of_client, mut of_server) = (Output::default(), Output::default());
        client.send(Outgoing::Nothing, &mut of_client).unwrap();
        pass(&mut of_client, &mut server, &mut of_server, 9999).unwrap();
        let refusal = pass(&mut of_server, &mut client, &mut of_client, 9999).unwrap_err();
        assert_eq!(refusal.to_string(), "the peer's certificate is for db, not web");
        let alert = pass(&mut of_client, &mut server, &mut of_server, 9999).unwrap_err();
        assert!(alert.to_string().starts_with("the peer refused this sidecar"), "{alert}");
    }
}
