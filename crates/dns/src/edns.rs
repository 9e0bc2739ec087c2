//! The OPT record that ends a reply to a client that sent one (RFC 6891, section 6.1).

use hickory_proto::rr::RecordType;
use hickory_proto::rr::rdata::opt::EdnsCode;
use hickory_proto::serialize::binary::BinEncodable;

use crate::request::Request;
use crate::response::Response;
use crate::udp::MAX_REQUEST_BYTES;

const ROOT: [u8; 1] = [0];
const DNSSEC_OK: u16 = 0x8000;
/// The option of RFC 8914, and its code for an error that only the text describes.
const EXTENDED_ERROR: u16 = 15;
const OTHER_ERROR: [u8; 2] = [0, 0];
/// Leaves room in 512 bytes for the longest question and subnet.
const MAX_REASON_BYTES: usize = 200;

/// Empty for a client without EDNS.
pub fn opt_record(request: &Request, response: &Response) -> Vec<u8> {
    let Some(edns) = &request.edns else { return Vec::new() };
    let options = options(request, response);
    let fields = [
        RecordType::OPT.into(),
        MAX_REQUEST_BYTES as u16,
        u16::from_be_bytes([response.code.high(), 0]),
        if edns.flags().dnssec_ok { DNSSEC_OK } else { 0 },
        options.len() as u16,
    ];
    [&ROOT, fields.map(u16::to_be_bytes).as_flattened(), &options].concat()
}

fn options(request: &Request, response: &Response) -> Vec<u8> {
    let mut options = Vec::new();
    let mut push = |code: u16, data: &[u8]| {
        options.extend([code, data.len() as u16].map(u16::to_be_bytes).as_flattened());
        options.extend(data);
    };
    // The scope tells a cache which other clients it may give the answer to (RFC 7871).
    if let Some(mut subnet) = request.subnet().copied() {
        subnet.set_scope_prefix(if response.tailored { subnet.source_prefix() } else { 0 });
        if let Ok(subnet) = subnet.to_bytes() {
            push(EdnsCode::Subnet.into(), &subnet);
        }
    }
    if let Some(reason) = &response.reason {
        let reason = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
        push(EXTENDED_ERROR, &[&OTHER_ERROR, reason.as_bytes()].concat());
    }
    options
}
