//! Templated policies, which are built in and so the same on every agent.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tribune_acl::{TEMPLATES, Template};
use tribune_model::{AclPolicy, Error, Result, TemplateVariables};

use crate::exchange::Exchange;
use crate::response::Handled;

const ID_BYTES: usize = 16;

pub async fn list(x: Exchange) -> Handled {
    x.require_acls()?;
    x.json(&TEMPLATES.iter().map(|it| (it.name, shown(it))).collect::<BTreeMap<_, _>>())
}

pub async fn read(x: Exchange) -> Handled {
    x.json(&shown(named(&x)?))
}

pub async fn preview(mut x: Exchange) -> Handled {
    let template = named(&x)?;
    let TemplateVariables { name } = x.optional_json().await?;
    let rules = template.render(&name).map_err(Error::Invalid)?;
    let hash = Sha256::digest(&rules);
    let id = hex::encode(&hash[..ID_BYTES]);
    x.json(&AclPolicy {
        name: format!("synthetic-policy-{id}"),
        id,
        description: format!("synthetic policy generated from templated policy: {}", template.name),
        rules,
        hash: hash.to_vec().into(),
        ..AclPolicy::default()
    })
}

fn named(x: &Exchange) -> Result<&'static Template> {
    x.require_acls()?;
    Template::find(x.name("templated policy name")?)
        .map_err(|fault| Error::Invalid(format!("Invalid templated policy Name: {fault}")))
}

fn shown(template: &Template) -> Value {
    json!({
        "TemplateName": template.name,
        "Schema": template.schema,
        "Template": template.template,
        "Description": template.description,
    })
}
