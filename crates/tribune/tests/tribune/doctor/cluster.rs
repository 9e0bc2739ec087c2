//! Servers and gossip.

use std::io::copy;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::thread;

use tribune_testkit::{Agent, Cluster, Setup};

use super::doctor;
use crate::{TRIBUNE, on_disk};

/// On loopback, and no agent is bound to it.
const ELSEWHERE: [u8; 4] = [127, 0, 0, 99];

fn listening(setup: Setup) -> Agent {
    let mut agent = setup.spawn();
    agent.wait_until_listening();
    agent
}

#[test]
fn too_few_servers_have_started_and_then_too_few_are_left() {
    let first = listening(Agent::server(TRIBUNE, 3));
    let doctor = doctor(&first);
    let finding = doctor.finds("no-leader", "Start 2 more");
    let mut others = ["n2", "n3"]
        .map(|name| listening(Agent::server(TRIBUNE, 3).named(name).hcl(finding.code().concat())));
    doctor.finds_nothing();

    others[0].kill();
    doctor.finds("failure-tolerance", "Start these servers again: n2.");
    others[1].kill();
    doctor.finds("no-leader", "Start these servers again: n2, n3.");
    others.iter_mut().for_each(Agent::respawn);
    doctor.finds_nothing();
}

#[test]
fn no_server_will_start_the_cluster() {
    let mut agent = listening(Agent::client(TRIBUNE).flag("-server"));
    agent.set_hcl(doctor(&agent).finds("no-leader", "No server has").code().concat());
    agent.restart();
    doctor(&agent).finds_nothing();
}

#[test]
fn a_client_has_failed() {
    let mut cluster = Cluster::of(TRIBUNE, 1, 1).start();
    cluster.clients[0].kill();
    let doctor = doctor(&cluster.servers[0]);
    doctor.apply(&doctor.finds("failed-member", cluster.clients[0].name()));
    doctor.finds_nothing();
}

#[test]
fn an_agent_advertises_an_address_that_is_not_its_own() {
    let mut agent = on_disk().hcl(r#"advertise_addr = "127.0.0.99""#).start();
    let finding = doctor(&agent).finds("unreachable-address", "conf.d/agent.hcl:1");
    agent.set_hcl(finding.code().concat());
    agent.restart();
    doctor(&agent).finds_nothing();
}

#[test]
fn a_firewall_passes_gossip_over_tcp_alone() {
    let server = on_disk().start();
    let client = Agent::client(TRIBUNE).named("n2").joining(&[server.gossip_addr()]);
    let inside = client.gossip_addr();
    let outside = SocketAddr::from((ELSEWHERE, inside.port()));
    forward_tcp(outside, inside);
    let client = listening(client.hcl(r#"advertise_addr = "127.0.0.99""#));

    let doctors = [&server, &client].map(doctor);
    for doctor in &doctors {
        doctor
            .finds("one-way-gossip", &format!("Open {outside} to all agents for both UDP and TCP"));
    }
    forward_udp(outside, inside);
    doctors.iter().for_each(|doctor| doctor.finds_nothing());
}

/// Until the tests end, as does [`forward_udp`].
fn forward_tcp(from: SocketAddr, to: SocketAddr) {
    let listener = TcpListener::bind(from).expect("a free port");
    let pipe = |mut from: &TcpStream, mut to: &TcpStream| {
        copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write)).ok();
    };
    thread::spawn(move || {
        for (near, far) in
            listener.incoming().flatten().filter_map(|it| Some((it, TcpStream::connect(to).ok()?)))
        {
            thread::spawn(move || {
                thread::scope(|scope| {
                    scope.spawn(|| pipe(&near, &far));
                    pipe(&far, &near);
                });
            });
        }
    });
}

fn forward_udp(from: SocketAddr, to: SocketAddr) {
    let (socket, mut packet) = (UdpSocket::bind(from).expect("a free port"), [0; 2048]);
    thread::spawn(move || {
        // There is only one other member.
        let mut other = to;
        while let Ok((length, sender)) = socket.recv_from(&mut packet) {
            other = if sender == to { other } else { sender };
            socket.send_to(&packet[..length], if sender == to { other } else { to }).ok();
        }
    });
}
