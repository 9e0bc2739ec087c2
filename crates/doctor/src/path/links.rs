//! Each link of a path, judged.

use serde_json::Value;
use tribune_model::covers;
use tribune_tls::review::{self, Certificate};

use super::{End, Path};
use crate::Finding;
use crate::facts::Known;
use crate::facts::instance::Instance;
use crate::report::{some_of, word};
use crate::rules::{kubernetes, proxies};

type Verdict = Known<Option<Finding>>;

impl Path<'_> {
    fn broken(&self, link: &str, cause: impl std::fmt::Display) -> Finding {
        let symptom = format!("{} cannot reach {}", self.source.name, self.destination);
        Finding::new(&format!("path-{link}"), symptom, cause)
    }

    fn ends(&self) -> impl Iterator<Item = &End> {
        [&self.source].into_iter().chain(&self.targets)
    }
}

pub fn registration(path: &Path) -> Verdict {
    let Some(absent) = path.ends().find(|end| !end.is_registered()) else { return Ok(None) };
    if !absent.narrowing.is_empty() {
        let cause = format!(
            "Its discovery chain leads to {:?}{}, where there is no instance.",
            absent.name, absent.narrowing
        );
        let finding = path
            .broken("registration", cause)
            .seen([format!("/v1/discovery-chain/{}", path.destination)]);
        return Ok(Some(
            finding.fix("Register an instance there, or correct the service-resolver."),
        ));
    }
    let name = &absent.name;
    let finding = path.broken(
        "registration",
        format!("The catalog has no service {name:?} that this token can see."),
    );
    let is_routed = *name != path.source.name && name != path.destination;
    let finding = (finding.seen([format!("/v1/health/service/{name} is empty")])).seen(
        is_routed.then(|| format!("the discovery chain of {:?} leads there", path.destination)),
    );
    let mut remarks = path.survey.iter().flat_map(|survey| survey.sync.iter().flatten());
    if let Some(remark) =
        remarks.find(|it| *name == it.name || *name == format!("{}-{}", it.name, it.namespace))
    {
        let skipped = kubernetes::skipped(remark);
        return Ok(Some(
            finding.seen(skipped.evidence).fix(format!("Catalog sync says: {}.", skipped.cause)),
        ));
    }
    let distance = |other: &&String| strsim::damerau_levenshtein(name, other);
    let near = path.names.iter().min_by_key(distance).filter(|it| distance(it) <= name.len() / 3);
    Ok(Some(
        finding
            .seen(near.map(|near| format!("there is a service {near:?}")))
            .fix("Check the name, and that the token has service:read and node:read. Or register it, on its own node, with -port:")
            .code(format!("tribune services register -name={}", word(name))),
    ))
}

fn failing(instances: &[&Instance]) -> Vec<String> {
    let mut seen = Vec::new();
    for instance in instances {
        for check in instance.checks.iter().filter(|check| check.is_critical()) {
            let said = if check.output.is_empty() { &check.notes } else { &check.output };
            seen.push(format!("{instance}: the check {:?} is critical: {said:.200}", check.id));
        }
    }
    seen
}

pub fn health(path: &Path) -> Verdict {
    let is_down =
        |end: &&End| !end.instances.is_empty() && !end.instances.iter().any(Instance::is_healthy);
    let Some(end) = path.targets.iter().find(is_down) else { return Ok(None) };
    let (all, first) = (Vec::from_iter(&end.instances), &end.instances[0]);
    let finding = path.broken(
        "health",
        format!("Every instance of {:?}{} is critical.", end.name, end.narrowing),
    );
    let (finding, node) = (finding.seen(failing(&all)), &first.node.name);
    let maintenance =
        first.checks.iter().find(|check| check.is_critical() && check.id.contains("_maintenance"));
    Ok(Some(match maintenance {
        Some(check) => finding.fix(format!("End its maintenance, on the node {node:?}:")).code(
            match check.service_id.as_str() {
                "" => "tribune maint -disable".into(),
                id => format!("tribune maint -disable -service={}", word(id)),
            },
        ),
        None => finding.fix("Mend what those checks report, or correct the checks."),
    }))
}

pub fn intention(path: &Path) -> Verdict {
    let from = &path.source.name;
    let mut verdicts = path.targets.iter().zip(path.intentions.as_ref()?);
    let Some((End { name: to, .. }, (_, rows))) = verdicts.find(|(_, (is_allowed, _))| !is_allowed)
    else {
        return Ok(None);
    };
    let text = |row: &Value, field: &str| row[field].as_str().unwrap_or_default().to_owned();
    let (cause, seen) = match rows.iter().find(|row| covers(&text(row, "SourceName"), from)) {
        Some(row) if row["Action"] != "deny" => {
            return Err(format!(
                "the intentions of {to:?} allow or deny each request by its path, headers or JWT"
            ));
        }
        Some(row) => (
            "An intention denies it.",
            format!("{} => {} (deny)", text(row, "SourceName"), text(row, "DestinationName")),
        ),
        None => (
            "No intention allows it, and the default is to deny.",
            format!("/v1/connect/intentions/check?source={from}&destination={to}"),
        ),
    };
    let is_exact = |row: &Value| row["SourceName"] == **from && row["DestinationName"] == **to;
    let replace = if rows.iter().any(is_exact) { " -replace" } else { "" };
    let finding = path.broken("intention", cause).seen([seen]).fix("If it should be allowed:");
    Ok(Some(finding.code(format!(
        "tribune intention create{replace} -allow -- {} {}",
        word(from),
        word(to)
    ))))
}

pub fn certificates(path: &Path) -> Verdict {
    let roots = path.roots.as_ref()?;
    if roots.roots.iter().any(|root| root.active && root.not_after <= path.now) {
        return Ok(proxies::root("path-certificates", roots, path.now));
    }
    let shown =
        path.ends().flat_map(|end| end.shown.iter().map(move |(at, chain)| (end, *at, chain)));
    for (End { name, in_mesh, .. }, at, chain) in shown {
        let Ok(chain) = chain else { continue };
        let Some(own) = chain.first().and_then(Certificate::parse) else { continue };
        let is_its =
            |uri: &String| uri.rsplit_once("/svc/").is_some_and(|(_, it)| covers(name, it));
        let (cause, fix) = if own.not_after <= path.now {
            (
                format!("Its sidecar's certificate expired at {}.", own.not_after),
                "Check that its token is still valid, and restart it.",
            )
        } else if !own.uris.iter().any(is_its) {
            (
                format!(
                    "What answers at its sidecar's port has a certificate for {}.",
                    some_of(own.uris.iter().chain(&own.names))
                ),
                "Stop what has that port, and start the service's own sidecar.",
            )
        } else if !review::leads_to(chain, &roots.bundle()) {
            (
                "Its sidecar's certificate is not from any of this mesh's roots.".into(),
                "Restart the sidecar, against an agent of this datacenter.",
            )
        } else {
            continue;
        };
        return Ok(Some(path.broken("certificates", cause).seen([&in_mesh[at]]).fix(fix)));
    }
    match path.targets.iter().find(|end| end.shown.iter().all(|(_, chain)| chain.is_err())) {
        Some(End { name, .. }) => Err(format!("no sidecar of {name:?} showed the doctor its own")),
        None => Ok(None),
    }
}

pub fn sidecar(path: &Path) -> Verdict {
    Ok(path.ends().find_map(|end| sidecar_of(end, path)))
}

fn sidecar_of(End { name, in_mesh, shown, .. }: &End, path: &Path) -> Option<Finding> {
    let Some(first) = in_mesh.first() else {
        let finding =
            path.broken("sidecar", format!("{name:?} has no sidecar, so it is not in the mesh."));
        return Some(
            (finding.seen([format!("/v1/health/connect/{name} is empty")]))
                .fix("For a pod, annotate it with consul.hashicorp.com/connect-inject: \"true\". Otherwise add this to its definition:")
                .code("connect { sidecar_service {} }"),
        );
    };
    if !in_mesh.iter().any(Instance::is_healthy) {
        let finding = path.broken("sidecar", format!("Every sidecar of {name:?} is critical."));
        return Some(start(finding.seen(failing(&Vec::from_iter(in_mesh))), first));
    }
    let faults = &path.condition.proxies.faults;
    if let Some((id, fault)) = in_mesh.iter().find_map(|it| faults.get_key_value(&it.service.id)) {
        return Some(proxies::rejected("path-sidecar", id, fault));
    }
    // Silence may be a firewall between the doctor and the sidecar, but these are its machine's answers.
    let answered = |phrase: &str| {
        let has = |why: &String| why.contains(phrase);
        let mut all = shown.iter().filter(move |(_, chain)| chain.as_ref().is_err_and(has));
        all.next().map(|(at, _)| (&in_mesh[*at], 1 + all.count()))
    };
    if let Some((instance, _)) = answered("corrupt message") {
        let finding = path
            .broken("sidecar", "What has its sidecar's port does not speak TLS.")
            .seen([instance]);
        return Some(start(finding.fix("Stop that program."), instance));
    }
    let (instance, _) = answered("refused").filter(|(_, count)| *count == shown.len())?;
    let finding =
        path.broken("sidecar", "Nothing listens at its sidecar's port, though its checks pass.");
    Some(start(finding.seen([instance]), instance))
}

fn start(finding: Finding, sidecar: &Instance) -> Finding {
    finding
        .fix(format!(
            "If it is not running, start it on the node {:?}. If it is, run the doctor there.",
            sidecar.node.name
        ))
        .code(format!("tribune connect envoy -proxy-id={}", word(&sidecar.service.id)))
}

pub fn upstream(path: &Path) -> Verdict {
    if path.source.in_mesh.iter().any(|it| it.service.is_gateway()) {
        return Err("a gateway has routes instead: see its config entry".into());
    }
    let to = path.destination;
    let upstreams =
        |it: &Instance| it.service.proxy["Upstreams"].as_array().cloned().unwrap_or_default();
    let lacks = |it: &&Instance| {
        let is_transparent = match it.service.proxy["Mode"].as_str() {
            None | Some("") => path.is_transparent,
            Some(mode) => mode == "transparent",
        };
        let is_named = |upstream: &Value| {
            upstream["DestinationName"].as_str().is_some_and(|it| covers(to, it))
        };
        it.service.is_sidecar() && !is_transparent && !upstreams(it).iter().any(is_named)
    };
    Ok(path.source.in_mesh.iter().find(lacks).map(|sidecar| {
        let ports = upstreams(sidecar).into_iter().filter_map(|it| it["LocalBindPort"].as_u64());
        let port = ports.max().map_or(9191, |highest| highest + 1);
        let cause = format!("The sidecar of {:?} has no upstream {to:?}, and is not transparent.", path.source.name);
        let finding = path.broken("upstream", cause).seen([sidecar]);
        match sidecar.service.meta("pod-name") {
            "" => finding
                .fix(format!("Add this to the sidecar's `proxy` block, and have the application call localhost:{port}:"))
                .code(format!("upstreams = [{{ destination_name = {to:?}, local_bind_port = {port} }}]")),
            _ => finding
                .fix(format!("Annotate the pod's template, and have the application call localhost:{port}:"))
                .code(format!("consul.hashicorp.com/connect-service-upstreams: \"{to}:{port}\"")),
        }
    }))
}
