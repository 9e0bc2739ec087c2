//! The commands of docs/kubernetes.md's guide, as a reader would paste them.

use std::fs;

use tribune_testkit::{Output, eventually};

use crate::kube::Kube;
use crate::workspace;

pub fn follow(kube: &Kube) {
    let page = fs::read_to_string(workspace::path("docs/kubernetes.md")).expect("the guide");
    let guide = page.split("\n## ").find(|section| section.starts_with("A first datacenter"));
    let blocks = guide.expect("the guide's section").split("```sh\n").skip(1);
    let blocks: Vec<_> = blocks.filter_map(|rest| Some(rest.split_once("```")?.0)).collect();
    assert!(blocks.len() > 3, "the guide has lost its commands");
    // The lab has no registry, and has imported the image.
    for block in blocks.into_iter().filter(|block| !block.starts_with("docker")) {
        let shell = || {
            let mut shell = kube.on_node("bash -e -o pipefail -c");
            shell.arg(block);
            shell
        };
        let promised = Vec::from_iter(block.lines().filter_map(|line| line.strip_prefix("# → ")));
        if promised.is_empty() {
            assert!(shell().status().is_ok_and(|status| status.success()), "{block}");
        } else {
            println!("     waiting for {promised:?}");
            eventually(|| {
                let shown = Output::of(&mut shell()).stdout;
                promised
                    .iter()
                    .flat_map(|line| line.split('…'))
                    .all(|part| shown.contains(part.trim()))
            });
        }
    }
}
