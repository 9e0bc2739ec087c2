//! Names outside our domains: the reverse names of addresses, and what recursors answer.

use std::net::IpAddr;

use hickory_proto::op::ResponseCode;
use hickory_proto::rr::RecordType;
use tribune_model::{AddressOwner, Answer, Query, Result};

use super::{Resolver, failure, found};
use crate::prepare;
use crate::record::{Entry, Name, Record};
use crate::request::Request;
use crate::response::{Choice, Response};

impl Resolver {
    pub(super) async fn reverse(&self, ip: IpAddr, request: &Request) -> Vec<u8> {
        let response = match self.owner_of(ip, request).await {
            Ok(Some(name)) => {
                let record = Record::link(RecordType::PTR, &name, 0);
                let asked = prepare::asks_for(request.kind, RecordType::PTR);
                found(Choice::in_order(asked.then(|| Entry::answer(record)).into_iter().collect()))
            }
            _ if !self.settings.recursors.is_empty() => return self.relay(request).await,
            Ok(None) => Response::authoritative(ResponseCode::NXDomain, Choice::default()),
            Err(error) => failure(error),
        };
        response.encode(request, &self.settings)
    }

    async fn owner_of(&self, ip: IpAddr, request: &Request) -> Result<Option<Name>> {
        let reply = self.read(request, None, &Query::AddressOwner(ip)).await?;
        Ok(self.zones.first().and_then(|zone| match reply.answer() {
            Answer::AddressOwner(Some(AddressOwner::Node(name))) => zone.node_name(name),
            Answer::AddressOwner(Some(AddressOwner::Service(name))) => zone.service_name(name),
            _ => None,
        }))
    }

    pub(super) async fn relay(&self, request: &Request) -> Vec<u8> {
        if request.token.is_some() {
            return self.fail(request, ResponseCode::Refused, "Not in this agent's domain");
        } else if self.settings.recursors.is_empty() {
            let reason = "Not in this agent's domain: set `recursors` to resolve other names";
            return self.fail(request, ResponseCode::Refused, reason);
        }
        match self.recursors.relay(request).await {
            Ok(reply) if reply.len() <= request.max_reply_bytes() => reply,
            Ok(_) => Response { overflowed: true, ..Response::empty(ResponseCode::NoError) }
                .encode(request, &self.settings),
            Err(error) => self.fail(request, ResponseCode::ServFail, &error.to_string()),
        }
    }
}
