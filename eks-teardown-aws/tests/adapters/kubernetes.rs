//! The kube adapter on a real API server, and on scripted replies for what that will not say.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use eks_teardown_aws::{Kube, KubeConnector};
use eks_teardown_core::{
    Cluster, ErrorKind, KubernetesApi, KubernetesClient, KubernetesConnector, Object, ObjectKind,
    Selector,
};
use eks_teardown_testkit::KubeApiServer;
use serde_json::{Value, json};

use crate::script::Script;
use crate::token::{Hand, connector};

const NAMESPACE: &str = "/api/v1/namespaces/default";
const MINUTE: Duration = Duration::from_secs(60);

fn signing(clock: &Hand, expiry: Option<SystemTime>) -> KubeConnector {
    let credentials = Credentials::new("AKIDEXAMPLE", "dummy-secret", None, expiry, "test");
    connector("eu-west-1", credentials, clock)
}

fn start_of_test() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000)
}

/// One test for all of these, since a server takes seconds to start.
#[tokio::test]
async fn on_a_real_api_server() {
    let connector = signing(&Hand::at(start_of_test()), None);
    let token = connector.bearer_token("demo").await.unwrap();
    let server = &KubeApiServer::accepting(&[&token]).await;
    let api = &connector.connect(&server.cluster("demo")).await.unwrap();

    finalizers_hold_an_object_until_removed(server, api).await;
    a_write_spares_a_successor_of_the_same_name(server, api).await;
    a_node_is_cordoned_and_uncordoned(server, api).await;
    listings_are_paged_and_selected(server, api).await;
    budgets_refuse_evictions(server, api).await;
    a_kind_is_not_found_until_its_crd_exists(server, api).await;
    a_refused_token_differs_from_a_denial(server, &connector).await;
    tokens_are_reused_and_then_renewed(server).await;
    only_the_reported_authority_is_trusted(server, &connector).await;
}

async fn service(server: &KubeApiServer, name: &str, finalizers: &[&str]) -> Object {
    let service = json!({
        "metadata": { "name": name, "finalizers": finalizers },
        "spec": { "type": "LoadBalancer", "ports": [{ "port": 80 }] },
    });
    Object::new(
        ObjectKind::SERVICE,
        server
            .create(&format!("{NAMESPACE}/services"), &service)
            .await,
    )
}

async fn node(server: &KubeApiServer, name: &str, group: &str) -> Object {
    let node = json!({ "metadata": { "name": name, "labels": { "example.com/group": group } } });
    Object::new(
        ObjectKind::NODE,
        server.create("/api/v1/nodes", &node).await,
    )
}

/// A pod that is not running would be evicted whatever its budget says.
async fn running_pod(server: &KubeApiServer, name: &str) -> Object {
    let pod = json!({
        "metadata": { "name": name, "labels": { "app": name } },
        "spec": { "nodeName": name, "containers": [{ "name": "main", "image": "none" }] },
    });
    server.create(&format!("{NAMESPACE}/pods"), &pod).await;
    let status = json!({ "status": { "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] } });
    Object::new(
        ObjectKind::POD,
        server
            .patch(&format!("{NAMESPACE}/pods/{name}/status"), &status)
            .await,
    )
}

async fn budget(server: &KubeApiServer, name: &str, app: &str, allowed: u32) {
    let path = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
    let spec = json!({ "minAvailable": 1, "selector": { "matchLabels": { "app": app } } });
    server
        .create(path, &json!({ "metadata": { "name": name }, "spec": spec }))
        .await;
    let status = json!({
        "observedGeneration": 1, "disruptionsAllowed": allowed,
        "currentHealthy": 1 + allowed, "desiredHealthy": 1, "expectedPods": 1 + allowed,
    });
    server
        .patch(
            &format!("{path}/{name}/status"),
            &json!({ "status": status }),
        )
        .await;
}

async fn reread(api: &KubernetesClient, object: &Object) -> eks_teardown_core::Result<Object> {
    api.get(object.kind(), object.namespace(), object.name())
        .await
}

async fn finalizers_hold_an_object_until_removed(server: &KubeApiServer, api: &KubernetesClient) {
    let [ours, theirs] = ["service.k8s.aws/resources", "example.com/other"];
    let created = service(server, "web", &[ours, theirs]).await;
    api.delete(&created).await.unwrap();
    api.delete(&created).await.unwrap();
    let stale = api
        .remove_finalizers(&created, &[ours.into()])
        .await
        .unwrap_err();
    assert_eq!(stale.kind(), ErrorKind::InUse, "{stale}");

    let held = reread(api, &created).await.unwrap();
    assert!(held.is_deleting());
    api.remove_finalizers(&held, &[ours.into()]).await.unwrap();
    let held = reread(api, &created).await.unwrap();
    assert_eq!(held.finalizers().collect::<Vec<_>>(), [theirs]);
    api.remove_finalizers(&held, &[theirs.into()])
        .await
        .unwrap();
    assert_eq!(
        reread(api, &created).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
    assert_eq!(
        api.delete(&created).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
}

async fn a_write_spares_a_successor_of_the_same_name(
    server: &KubeApiServer,
    api: &KubernetesClient,
) {
    let predecessor = |object: &Object| {
        let mut json = object.json().clone();
        json["metadata"]["uid"] = "00000000-0000-0000-0000-000000000000".into();
        Object::new(object.kind(), json)
    };
    let service = service(server, "reborn", &["example.com/a"]).await;
    let node = node(server, "reborn", "other").await;
    let pod = running_pod(server, "reborn").await;
    for outcome in [
        api.delete(&predecessor(&service)).await,
        api.remove_finalizers(&predecessor(&service), &["example.com/a".into()])
            .await,
        api.set_unschedulable(&predecessor(&node), true).await,
        api.evict(&predecessor(&pod)).await,
    ] {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InUse, "{error}");
    }
    for object in [service, node, pod] {
        assert_eq!(reread(api, &object).await.unwrap().json(), object.json());
    }
}

async fn a_node_is_cordoned_and_uncordoned(server: &KubeApiServer, api: &KubernetesClient) {
    let node = node(server, "cordoned", "other").await;
    for (cordon, expected) in [(true, json!(true)), (false, Value::Null)] {
        api.set_unschedulable(&node, cordon).await.unwrap();
        assert_eq!(
            reread(api, &node).await.unwrap().json()["spec"]["unschedulable"],
            expected
        );
    }
}

async fn listings_are_paged_and_selected(server: &KubeApiServer, api: &KubernetesClient) {
    let names = ["n0", "n1", "n2", "n3", "n4"];
    for name in names {
        node(server, name, "paged").await;
    }
    let group = |value| Selector::default().with_label("example.com/group", value);
    let paged = group("paged").with_limit(2);
    let first = api.list(ObjectKind::NODE, &paged, None).await.unwrap();
    assert_eq!(
        (first.items().len(), first.next_token().is_some()),
        (2, true)
    );
    let all = api.list_all(ObjectKind::NODE, &paged).await.unwrap();
    assert_eq!(all.iter().map(Object::name).collect::<Vec<_>>(), names);

    // Unescaped, the last two would be a second condition and a syntax error.
    for (name, count) in [("n1", 1), ("n1,metadata.name=n1", 0), (r"n1\ &x", 0)] {
        let selector = Selector::default().with_field("metadata.name", name);
        assert_eq!(
            api.list_all(ObjectKind::NODE, &selector)
                .await
                .unwrap()
                .len(),
            count,
            "{name}"
        );
    }
    let error = api
        .list_all(ObjectKind::NODE, &group("paged,!x"))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
}

async fn budgets_refuse_evictions(server: &KubeApiServer, api: &KubernetesClient) {
    budget(server, "spent", "guarded", 0).await;
    budget(server, "first", "twice", 1).await;
    budget(server, "second", "twice", 1).await;
    budget(server, "roomy", "free", 1).await;
    for (name, words) in [
        ("guarded", "budget spent needs 1"),
        ("twice", "more than one"),
    ] {
        let pod = running_pod(server, name).await;
        let error = api.evict(&pod).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InUse, "{error}");
        assert!(error.message().contains(words), "{error}");
        assert!(!reread(api, &pod).await.unwrap().is_deleting());
    }
    let pod = running_pod(server, "free").await;
    api.evict(&pod).await.unwrap();
    assert!(reread(api, &pod).await.unwrap().is_deleting());
}

async fn a_kind_is_not_found_until_its_crd_exists(server: &KubeApiServer, api: &KubernetesClient) {
    let everything = &Selector::default();
    for kind in [ObjectKind::GATEWAY, ObjectKind::NODE_POOL] {
        let error = api.list_all(kind, everything).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
    }
    let schema = json!({ "openAPIV3Schema": { "type": "object" } });
    let definition = json!({
        "metadata": { "name": "nodepools.karpenter.sh" },
        "spec": {
            "group": "karpenter.sh", "scope": "Cluster",
            "names": { "kind": "NodePool", "plural": "nodepools" },
            "versions": [{ "name": "v1", "served": true, "storage": true, "schema": schema }],
        },
    });
    server
        .create(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            &definition,
        )
        .await;
    let served = async {
        while api
            .list_all(ObjectKind::NODE_POOL, everything)
            .await
            .is_err()
        {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(MINUTE, served).await.unwrap();

    let pool = json!({ "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": { "name": "default" } });
    let pool = Object::new(
        ObjectKind::NODE_POOL,
        server
            .create("/apis/karpenter.sh/v1/nodepools", &pool)
            .await,
    );
    api.delete(&reread(api, &pool).await.unwrap())
        .await
        .unwrap();
    assert_eq!(
        reread(api, &pool).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
    let error = api
        .list_all(ObjectKind::NODE_POOL_V1BETA1, everything)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
}

async fn probe(api: &KubernetesClient) -> Result<(), ErrorKind> {
    let outcome = api
        .list(ObjectKind::SERVICE, &Selector::default(), None)
        .await;
    assert!(!format!("{outcome:?}").contains("k8s-aws-v1"));
    outcome.map(drop).map_err(|error| error.kind())
}

async fn a_refused_token_differs_from_a_denial(server: &KubeApiServer, connector: &KubeConnector) {
    // The name is signed, so this token is not the one that the server knows.
    let api = connector.connect(&server.cluster("another")).await.unwrap();
    assert_eq!(probe(&api).await, Err(ErrorKind::Credentials));

    let own = |client| KubernetesClient::new(Kube::new(client));
    assert_eq!(probe(&own(server.client())).await, Ok(()));
    let powerless = own(server.client_with(KubeApiServer::POWERLESS_TOKEN));
    assert_eq!(probe(&powerless).await, Err(ErrorKind::Denied));
}

/// The server knows only the token of the test's first second, so a refusal shows a new one.
async fn tokens_are_reused_and_then_renewed(server: &KubeApiServer) {
    let cluster = &server.cluster("demo");
    for (expiry, reused_for) in [(None, 9), (Some(start_of_test() + 5 * MINUTE), 3)] {
        let clock = Hand::at(start_of_test());
        let api = signing(&clock, expiry).connect(cluster).await.unwrap();
        assert_eq!(probe(&api).await, Ok(()));
        clock.advance(reused_for * MINUTE);
        assert_eq!(probe(&api).await, Ok(()));
        clock.advance(MINUTE);
        assert_eq!(probe(&api).await, Err(ErrorKind::Credentials));
    }

    // A token that was refused is not sent again.
    let clock = Hand::at(start_of_test() - MINUTE);
    let api = signing(&clock, None).connect(cluster).await.unwrap();
    assert_eq!(probe(&api).await, Err(ErrorKind::Credentials));
    clock.advance(MINUTE);
    assert_eq!(probe(&api).await, Ok(()));
}

async fn only_the_reported_authority_is_trusted(server: &KubeApiServer, connector: &KubeConnector) {
    use base64::Engine;

    let other =
        base64::engine::general_purpose::STANDARD.encode(include_str!("other-authority.pem"));
    let cluster = server
        .cluster("demo")
        .with_certificate_authority(Some(&other));
    let api = connector.connect(&cluster).await.unwrap();
    let error = api
        .list(ObjectKind::NODE, &Selector::default(), None)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Other);
    assert!(error.message().contains("certificate"), "{error}");
}

#[tokio::test]
async fn a_record_that_leads_nowhere_is_an_error() {
    let connector = signing(&Hand::at(start_of_test()), None);
    let https = Some("https://127.0.0.1:1");
    for (endpoint, authority, words) in [
        (None, Some("Q0E="), "no endpoint"),
        (Some(""), Some("Q0E="), "no endpoint"),
        (Some("http://127.0.0.1:1"), Some("Q0E="), "not an https URL"),
        (Some("not a URL"), Some("Q0E="), "not an https URL"),
        (https, None, "no certificate authority"),
        (https, Some("%%%"), "cannot be read"),
        (https, Some("Q0E="), "holds no certificate"),
    ] {
        let cluster = Cluster::new("demo")
            .with_endpoint(endpoint)
            .with_certificate_authority(authority);
        let error = connector.connect(&cluster).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.message().contains(words), "{error}");
    }
}

fn scripted(script: &Script) -> Kube {
    let mut config = kube::Config::new(script.endpoint.parse().unwrap());
    config.default_retry = false;
    Kube::new(config.try_into().unwrap())
}

#[tokio::test]
async fn only_the_api_servers_own_404_is_not_found() {
    let busy = json!({ "kind": "Status", "reason": "TooManyRequests" }).to_string();
    let broken = json!({ "kind": "Status", "reason": "InternalError" }).to_string();
    for (status, body, listed, kind) in [
        (
            404,
            "404 page not found\n",
            ObjectKind::GATEWAY,
            ErrorKind::NotFound,
        ),
        (
            404,
            "404 page not found\n",
            ObjectKind::SERVICE,
            ErrorKind::Other,
        ),
        (
            404,
            "<html>Not Found</html>",
            ObjectKind::GATEWAY,
            ErrorKind::Other,
        ),
        (404, "", ObjectKind::GATEWAY, ErrorKind::Other),
        (
            200,
            "<html>Sign in</html>",
            ObjectKind::GATEWAY,
            ErrorKind::Other,
        ),
        (200, "{}", ObjectKind::GATEWAY, ErrorKind::Other),
        (
            200,
            r#"{"items": [{}]}"#,
            ObjectKind::GATEWAY,
            ErrorKind::Other,
        ),
        (429, &busy, ObjectKind::GATEWAY, ErrorKind::Throttled),
        (500, &broken, ObjectKind::GATEWAY, ErrorKind::Unavailable),
        (503, "", ObjectKind::GATEWAY, ErrorKind::Unavailable),
    ] {
        let script = Script::reply(status, body).await;
        let error = scripted(&script)
            .list(listed, &Selector::default(), None)
            .await
            .unwrap_err();
        assert_eq!(error.kind(), kind, "{status} {body}: {error}");
    }
    let script = Script::raw(Some(String::new())).await;
    let error = scripted(&script)
        .get(ObjectKind::NODE, None, "a")
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
}

#[tokio::test]
async fn a_write_that_names_no_one_object_is_not_sent() {
    let script = Script::reply(200, "{}").await;
    for metadata in [
        json!({ "name": "web", "namespace": "default" }),
        json!({ "name": "", "namespace": "default", "uid": "1" }),
        json!({ "name": "web", "namespace": "a/b", "uid": "1" }),
    ] {
        let object = Object::new(ObjectKind::SERVICE, json!({ "metadata": metadata }));
        let error = scripted(&script).delete(&object).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    }
    assert_eq!(script.requests().len(), 0);
}
