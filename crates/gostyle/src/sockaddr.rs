//! go-sockaddr's address templates, such as `{{ GetPrivateInterfaces | include "name" "eth0" | attr "address" }}`.

mod attributes;
mod functions;
mod ranges;
mod select;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

use ipnet::IpNet;

/// Keeps the template engine, which recurses without a limit of its own, within its stack.
const MAX_TEMPLATE_BYTES: usize = 2048;
const MAX_GROUPS: usize = 32;

/// One address of one network interface.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Interface {
    pub name: String,
    /// The address with its prefix length, such as `10.0.0.7/24`.
    pub network: IpNet,
    pub flags: Flags,
    /// Whether the default route leaves through this interface.
    pub default_route: bool,
}

/// An interface's flags, as the kernel reports them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Flags {
    pub up: bool,
    pub broadcast: bool,
    pub loopback: bool,
    pub point_to_point: bool,
    pub multicast: bool,
}

impl Interface {
    pub fn address(&self) -> IpAddr {
        self.network.addr()
    }

    /// Up, routable, and in a range that the internet does not carry.
    pub fn is_private(&self) -> bool {
        self.flags.up
            && ranges::is_forwardable(self.address())
            && ranges::is_special(self.address())
    }

    /// Up, and routable on the internet.
    pub fn is_public(&self) -> bool {
        self.flags.up
            && ranges::is_forwardable(self.address())
            && !ranges::is_special(self.address())
    }
}

/// Why a template is wrong on every machine.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TemplateError(String);

/// Expands the template in `text`, if there is one. The result is empty when no interface matches.
pub fn render(text: &str, interfaces: &[Interface]) -> Result<String, TemplateError> {
    if !text.contains("{{") {
        return Ok(text.trim().to_owned());
    }
    check_bounds(text).map_err(TemplateError)?;
    let rendered = functions::execute(&for_engine(text), interfaces).map_err(TemplateError)?;
    Ok(rendered.trim().to_owned())
}

fn check_bounds(text: &str) -> Result<(), String> {
    if text.len() > MAX_TEMPLATE_BYTES || text.matches('(').count() > MAX_GROUPS {
        return Err(format!(
            "a template may have at most {MAX_TEMPLATE_BYTES} bytes and {MAX_GROUPS} parentheses"
        ));
    }
    if let Some(c) = text.chars().find(|c| !c.is_ascii()) {
        return Err(format!("`{c}` is not ASCII; quote with \\\" or with backticks"));
    }
    let mut actions = text
        .split("{{")
        .skip(1)
        .map(|action| action.trim_start_matches(['-', ' ', '\t', '\r', '\n']));
    if actions
        .any(|action| ["define", "template", "block"].iter().any(|word| action.starts_with(word)))
    {
        return Err(
            "`define`, `template` and `block` are not supported; write the pipeline in place"
                .to_owned(),
        );
    }
    Ok(())
}

/// Bridges three differences between gtmpl and Go: gtmpl unescapes raw strings, refuses a line break inside an
/// action, and never returns from an action that the text ends in, unless a line break stops it.
fn for_engine(text: &str) -> String {
    let pieces = text.split('`').enumerate();
    let pieces =
        pieces.map(
            |(index, piece)| {
                if index % 2 == 1 { piece.replace('\\', r"\\") } else { piece.to_owned() }
            },
        );
    pieces.collect::<Vec<_>>().join("`").replace(['\r', '\n'], " ") + "\n"
}
