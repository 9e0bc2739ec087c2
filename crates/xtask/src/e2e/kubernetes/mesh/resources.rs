//! Custom resources, and their config entries.

use tribune_testkit::{Value, eventually_eq, json};

use super::shop::{Shop, resource};

pub fn play(shop: &Shop) {
    let protocol = || shop.release.get("config/service-defaults/cart")["Protocol"].clone();
    let condition = || {
        let condition = &shop.object("servicedefaults/cart")["status"]["conditions"][0];
        json!([condition["type"], condition["status"], condition["reason"]])
    };
    let write = |protocol: &str| {
        let entry = json!({"Kind": "service-defaults", "Name": "cart", "Protocol": protocol});
        shop.release.put("config", &entry.to_string()).ok();
    };

    write("grpc");
    let mut cart = resource("ServiceDefaults", "cart", json!({"protocol": "http"}));
    shop.apply(&[cart.clone()]);
    eventually_eq(condition, json!(["Synced", "False", "ExternallyManagedConfigError"]));
    cart["metadata"]["annotations"] = json!({"consul.hashicorp.com/migrate-entry": "true"});
    shop.apply(&[cart]);
    eventually_eq(condition, json!(["Synced", "False", "MigrationFailedError"]));
    assert_eq!(protocol(), "grpc");
    write("http");
    eventually_eq(condition, json!(["Synced", "True", ""]));
    assert_eq!(
        shop.release.get("config/service-defaults/cart")["Meta"]["external-source"],
        "kubernetes"
    );

    write("tcp");
    eventually_eq(protocol, "http");
    shop.release.curl("config/service-defaults/cart", &["--request", "DELETE"]).ok();
    eventually_eq(protocol, "http");

    let keys = json!({"remote": {"uri": "http://127.0.0.1:1/keys"}});
    shop.apply(&[resource("JWTProvider", "staff", json!({"issuer": "hr", "jsonWebKeySet": keys}))]);
    eventually_eq(|| shop.release.get("config/jwt-provider/staff")["Issuer"].clone(), "hr");

    mistakes_are_refused(shop);
    shop.kubectl("delete servicedefaults/cart jwtproviders/staff --timeout=1m");
    assert_eq!(protocol(), Value::Null);
}

fn mistakes_are_refused(shop: &Shop) {
    let intentions = |name, action| {
        resource(
            "ServiceIntentions",
            name,
            json!({"destination": {"name": "till"}, "sources": [{"name": "web", "action": action}]}),
        )
    };
    shop.apply(&[intentions("till", "allow")]);
    for (mistake, phrase) in [
        (resource("ServiceDefaults", "a", json!({"protocl": "http"})), "protocl"),
        (resource("ServiceDefaults", "a", json!({"protocol": "htp"})), "use one of"),
        (resource("ProxyDefaults", "mine", json!({})), "set metadata.name to global"),
        (intentions("till", "permit"), "use one of"),
        (intentions("again", "deny"), "shop/till is already for till"),
    ] {
        shop.try_apply(&[mistake], "").fails_with(phrase);
    }
}
