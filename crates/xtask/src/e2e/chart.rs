//! What Helm renders from the chart, and what it refuses to.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use expect_test::expect_file;
use tribune_testkit::Output;

use super::Tally;
use crate::{tools, workspace};

/// Each is the values files, in `e2e/chart`, of one snapshot.
const SNAPSHOTS: [&[&str]; 3] = [&[], &["exposed", "secure"], &["external"]];

/// Arguments, and what their refusal has to say.
const MISTAKES: [(&str, &str); 27] = [
    (
        "--values=e2e/chart/mesh.yaml --set=ingressGateways.gateways[0].name=server",
        "the chart's own parts",
    ),
    (
        "--set=connectInject.apiGateway.managedGatewayClass.deployment.defaultInstances=3",
        "change those too",
    ),
    ("--set=ingressGateways.enabled=true,connectInject.enabled=false", "would never be registered"),
    (
        "--values=e2e/chart/mesh.yaml --set=terminatingGateways.gateways[0].name=ingress-gateway",
        "two gateways are named",
    ),
    ("--set=server.annotations=text", "is not a map in YAML"),
    ("--set=server.ports.serflan.port=null", "missing property 'port'"),
    ("--set=client.securityContext.runAsUser=0", "which its runAsNonRoot forbids"),
    ("--set=client.enabled=true,client.join={provider=aws}", "only with provider=k8s"),
    ("--values=e2e/chart/secure.yaml --set=server.connect=false", "set server.connect to true"),
    ("--set=ui.ingress.enabled=true,ui.service.enabled=false", "set ui.service.enabled"),
    (
        "--set-string=server.enabled=false",
        r#"server.enabled is the text "false": write true or false without quotes"#,
    ),
    ("--set-string=syncCatalog.enabled=True", r#"syncCatalog.enabled is the text "True""#),
    ("--set-string=global.tls.enabled=false", "/global/tls/enabled"),
    ("--set=server.serflan.port=9301", "the port is set by server.ports.serflan.port"),
    ("--set=server.replica=3", "'replica' not allowed"),
    ("--set=global.dataCenter=dc2", "global.dataCenter is not a value"),
    ("--set=server.enabled=false,client.enabled=true", "client.enabled has no servers to join"),
    (
        "--set=global.enabled=false,syncCatalog.enabled=true",
        "syncCatalog.enabled has no servers to talk to",
    ),
    (
        "--values=e2e/chart/exposed.yaml --set=server.ports.serflan.port=8301",
        "set server.ports.serflan.port to 9301",
    ),
    ("--set=externalServers.enabled=true,externalServers.hosts={a}", "needs server.enabled: false"),
    ("--set=server.replicas=3,server.bootstrapExpect=1", "could found two clusters"),
    ("--set=global.gossipEncryption.secretName=mine", "needs both secretName and secretKey"),
    ("--set=global.tls.enableAutoEncrypt=true", "set global.tls.enabled"),
    (
        "--set=global.tls.enabled=true,global.tls.caCert.secretName=mine",
        "cannot sign without global.tls.caKey",
    ),
    ("--set=server.extraConfig=log_level=debug", "server.extraConfig is not a JSON object"),
    ("--set=syncCatalog.nodePortSyncType=Internal", "ExternalFirst|ExternalOnly|InternalOnly"),
    ("--set=global.peering.enabled=true", "tribune has no federation or peering"),
];

pub(super) fn run() -> Result<Tally> {
    let program = tools::conda_package("kubernetes-helm", "4.2.0", "bin/helm")?;
    let helm = |action: &str, arguments: &str| helm(&program, action, arguments);
    let mut tally = Tally::default();
    for files in SNAPSHOTS {
        let name = if files.is_empty() { "default".into() } else { files.join("-") };
        let values: String =
            files.iter().map(|it| format!(" --values=e2e/chart/{it}.yaml")).collect();
        tally.test(&format!("renders {name}"), || {
            helm("lint --strict", &values).ok();
            let snapshot = workspace::path(&format!("e2e/chart/rendered/{name}.yaml"));
            expect_file![snapshot].assert_eq(&helm("template demo", &values).ok().stdout);
        });
    }
    for (arguments, phrase) in MISTAKES {
        tally.test(&format!("refuses {arguments}"), || {
            drop(helm("template", arguments).fails_with(phrase))
        });
    }
    tally.test("a bootstrap token works with ACLs that are not managed", || {
        let token = "--set=global.acls.bootstrapToken.secretName=mine,global.acls.bootstrapToken.secretKey=k";
        helm("template", token).ok().mentions("initial_management").mentions(r#"{"key":"k","name":"mine"}"#);
    });
    tally.test("a dash inherits", || {
        let has_servers =
            |arguments| helm("template", arguments).ok().stdout.contains("StatefulSet");
        assert!(has_servers("--set-string=server.enabled=-"));
        assert!(!has_servers("--set-string=server.enabled=- --set=global.enabled=false"));
    });
    let unbuilt = fs::read_to_string(workspace::path("charts/tribune/unbuilt.yaml"))?;
    let (refused, warned) = unbuilt.split_once("\nwarned:").unwrap_or_default();
    for (list, verdict) in [(refused, "cannot be honoured"), (warned, "has no effect")] {
        tally.test(&format!("names each value that {verdict}"), || {
            let paths = list
                .lines()
                .filter_map(|line| Some(line.strip_prefix("      ")?.split_once(':')?.0));
            let paths: Vec<_> = paths.collect();
            let values: String = paths.iter().map(|path| format!(" --set={path}=true")).collect();
            let said = helm("install demo --dry-run=client", &values)
                .exits(i32::from(list == refused))
                .text();
            let unnamed =
                paths.iter().filter(|path| !said.contains(&format!("- {path} {verdict}: ")));
            assert!(paths.len() > 10 && unnamed.count() == 0, "{said}");
        });
    }
    Ok(tally)
}

fn helm(program: &Path, action: &str, arguments: &str) -> Output {
    let mut command = Command::new(program);
    command.current_dir(workspace::path("")).env("KUBECONFIG", "/dev/null");
    Output::of(
        command.args(action.split(' ')).arg("charts/tribune").args(arguments.split_whitespace()),
    )
}
