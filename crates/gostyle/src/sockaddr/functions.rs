//! The template functions, bound to the engine.

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::Ipv4Addr;

use gtmpl::{Context, Func, FuncError, Template, Value};
use ipnet::Ipv4Net;

use super::attributes::{attribute, math};
use super::{Flags, Interface, select};

thread_local! {
    /// The engine takes plain function pointers, which cannot capture the interfaces.
    static HOST: RefCell<Vec<Interface>> = const { RefCell::new(Vec::new()) };
}

type Outcome = Result<Value, FuncError>;

const FUNCTIONS: &[(&str, Func)] = &[
    ("GetAllInterfaces", |_| Ok(encode(&HOST.with_borrow(Vec::clone)))),
    ("GetDefaultInterfaces", |_| Ok(encode(&preferred(|interface| interface.default_route)?))),
    ("GetPrivateInterfaces", |_| Ok(encode(&preferred(Interface::is_private)?))),
    ("GetPublicInterfaces", |_| Ok(encode(&preferred(Interface::is_public)?))),
    ("GetPrivateIP", |_| addresses(&preferred(Interface::is_private)?, 1)),
    ("GetPrivateIPs", |_| addresses(&preferred(Interface::is_private)?, usize::MAX)),
    ("GetPublicIP", |_| addresses(&preferred(Interface::is_public)?, 1)),
    ("GetPublicIPs", |_| addresses(&preferred(Interface::is_public)?, usize::MAX)),
    ("GetInterfaceIP", |args| addresses(&filter(named(args)?, "flags", "forwardable", true)?, 1)),
    ("GetInterfaceIPs", |args| addresses(&named(args)?, usize::MAX)),
    ("include", |args| filter_by(args, "include", true)),
    ("exclude", |args| filter_by(args, "exclude", false)),
    ("sort", sort),
    ("unique", unique),
    ("limit", limit),
    ("offset", offset),
    ("math", calculate),
    ("attr", attr),
    ("Attr", attr),
    ("join", join),
];

pub(super) fn execute(text: &str, interfaces: &[Interface]) -> Result<String, String> {
    let mut template = Template::with_name("address");
    template.add_funcs(FUNCTIONS);
    template.parse(text).map_err(|error| explain(&error.to_string()))?;
    HOST.set(interfaces.to_vec());
    template.render(&Context::from(encode(interfaces))).map_err(|error| error.to_string())
}

/// Drops the engine's position, which says nothing in a one-line template, and suggests a function.
fn explain(error: &str) -> String {
    let error = error.splitn(4, ':').last().unwrap_or(error).trim();
    let unknown =
        error.strip_prefix("function ").and_then(|rest| rest.strip_suffix(" not defined"));
    let distance = |name: &&str| {
        unknown.map(|word| strsim::levenshtein(&word.to_lowercase(), &name.to_lowercase()))
    };
    match FUNCTIONS.iter().map(|(name, _)| *name).min_by_key(distance) {
        Some(name) if distance(&name).is_some_and(|edits| edits <= 3) => {
            format!("{error}; did you mean `{name}`?")
        }
        _ => format!("{error}; write it like {{{{ GetInterfaceIP `eth0` }}}}"),
    }
}

/// The host's interfaces that pass `keep`: the default route's first, then IPv4, then larger networks.
fn preferred(keep: fn(&Interface) -> bool) -> Result<Vec<Interface>, FuncError> {
    let mut interfaces: Vec<_> =
        HOST.with_borrow(|all| all.iter().filter(|one| keep(one)).cloned().collect());
    select::sort(&mut interfaces, "default,type,size").map_err(FuncError::Generic)?;
    Ok(interfaces)
}

fn named(args: &[Value]) -> Result<Vec<Interface>, FuncError> {
    let [name] = args else { return Err(usage("GetInterfaceIP \"eth0\"")) };
    let mut interfaces = filter(HOST.with_borrow(Vec::clone), "name", &name.to_string(), true)?;
    select::sort(&mut interfaces, "type,size").map_err(FuncError::Generic)?;
    Ok(interfaces)
}

fn addresses(interfaces: &[Interface], most: usize) -> Outcome {
    let addresses: Vec<_> =
        interfaces.iter().take(most).map(|interface| interface.address().to_string()).collect();
    Ok(addresses.join(" ").into())
}

fn filter_by(args: &[Value], function: &str, keep: bool) -> Outcome {
    let ([selector, pattern], interfaces) = piped(args, &format!("{function} \"name\" \"eth0\""))?;
    let mut kept = filter(interfaces, &selector, &pattern, keep)?;
    // Go lists these by the alternative that they match, which templates use to state a preference.
    if ["network", "rfc", "rfcs"].contains(&selector.to_ascii_lowercase().as_str()) {
        kept.sort_by_cached_key(|one| {
            pattern.split('|').position(|part| select::matches(one, &selector, part) == Ok(true))
        });
    }
    Ok(encode(&kept))
}

fn filter(
    interfaces: Vec<Interface>,
    selector: &str,
    pattern: &str,
    keep: bool,
) -> Result<Vec<Interface>, FuncError> {
    let matches = |interface: &Interface| {
        select::matches(interface, selector, pattern).map_err(FuncError::Generic)
    };
    matches(&specimen())?;
    Ok(interfaces
        .into_iter()
        .filter(|interface| matches(interface).is_ok_and(|hit| hit == keep))
        .collect())
}

fn sort(args: &[Value]) -> Outcome {
    let ([criteria], mut interfaces) = piped(args, "sort \"default,type\"")?;
    select::sort(&mut interfaces, &criteria).map_err(FuncError::Generic)?;
    Ok(encode(&interfaces))
}

fn unique(args: &[Value]) -> Outcome {
    let example = "unique \"name\"";
    let ([by], mut interfaces) = piped(args, example)?;
    match by.to_ascii_lowercase().as_str() {
        "name" => interfaces.dedup_by(|a, b| a.name == b.name),
        "address" => interfaces.dedup_by_key(|interface| interface.network),
        _ => return Err(usage(example)),
    }
    Ok(encode(&interfaces))
}

fn limit(args: &[Value]) -> Outcome {
    let ([count], mut interfaces) = piped(args, "limit 1")?;
    interfaces.truncate(count.parse().map_err(|_| usage("limit 1"))?);
    Ok(encode(&interfaces))
}

fn offset(args: &[Value]) -> Outcome {
    let ([count], interfaces) = piped(args, "offset 1")?;
    let count: isize = count.parse().map_err(|_| usage("offset 1"))?;
    let start = if count < 0 {
        interfaces.len().checked_add_signed(count)
    } else {
        Some(count.unsigned_abs())
    };
    Ok(encode(start.and_then(|start| interfaces.get(start..)).unwrap_or_default()))
}

fn calculate(args: &[Value]) -> Outcome {
    let ([operation, operand], mut interfaces) = piped(args, "math \"address\" \"+1\"")?;
    for interface in &mut interfaces {
        interface.network =
            math(interface.network, &operation, &operand).map_err(FuncError::Generic)?;
    }
    Ok(encode(&interfaces))
}

fn attr(args: &[Value]) -> Outcome {
    let ([name], interfaces) = piped(args, "attr \"address\"")?;
    Ok(attributes(&interfaces, &name)?.into_iter().next().unwrap_or_default().into())
}

fn join(args: &[Value]) -> Outcome {
    let ([name, separator], interfaces) = piped(args, "join \"address\" \" \"")?;
    Ok(attributes(&interfaces, &name)?.join(&separator).into())
}

fn attributes(interfaces: &[Interface], name: &str) -> Result<Vec<String>, FuncError> {
    let read = |interface| attribute(interface, name).map_err(FuncError::Generic);
    let specimen = specimen();
    read(&specimen)?;
    interfaces.iter().map(read).collect()
}

/// Arguments are tried on this first, so that a misspelt one is an error even where no interface matches.
fn specimen() -> Interface {
    let network = Ipv4Net::from(Ipv4Addr::LOCALHOST).into();
    Interface { name: String::new(), network, flags: Flags::default(), default_route: false }
}

/// Splits a call into its `N` written arguments and the interfaces piped in after them.
fn piped<const N: usize>(
    args: &[Value],
    example: &str,
) -> Result<([String; N], Vec<Interface>), FuncError> {
    let split = || {
        let (input, written) = args.split_last()?;
        let written = written.iter().map(Value::to_string).collect::<Vec<_>>().try_into().ok()?;
        let interfaces = match input {
            Value::Array(items) => items.iter().map(decode).collect::<Option<_>>()?,
            one => vec![decode(one)?],
        };
        Some((written, interfaces))
    };
    split().ok_or_else(|| usage(&format!("GetAllInterfaces | {example}")))
}

fn usage(example: &str) -> FuncError {
    FuncError::Generic(format!("wrong arguments; write it like `{example}`"))
}

fn encode(interfaces: &[Interface]) -> Value {
    let encode_one = |Interface { name, network, flags, default_route }: &Interface| {
        let bits = [
            flags.up,
            flags.broadcast,
            flags.loopback,
            flags.point_to_point,
            flags.multicast,
            *default_route,
        ];
        Value::Object(HashMap::from([
            ("Name".to_owned(), name.clone().into()),
            ("SockAddr".to_owned(), network.to_string().into()),
            ("bits".to_owned(), Value::Array(bits.map(Value::Bool).into())),
        ]))
    };
    Value::Array(interfaces.iter().map(encode_one).collect())
}

fn decode(value: &Value) -> Option<Interface> {
    let Value::Object(fields) = value else { return None };
    let Value::Array(bits) = fields.get("bits")? else { return None };
    let [up, broadcast, loopback, point_to_point, multicast, default_route] =
        std::array::from_fn(|index| bits.get(index) == Some(&Value::Bool(true)));
    Some(Interface {
        name: fields.get("Name")?.to_string(),
        network: fields.get("SockAddr")?.to_string().parse().ok()?,
        flags: Flags { up, broadcast, loopback, point_to_point, multicast },
        default_route,
    })
}
