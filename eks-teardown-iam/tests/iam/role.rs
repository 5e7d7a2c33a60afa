use eks_teardown_core::{Operation, Role};
use eks_teardown_iam::{Applied, Deny, DenyOverlay, ErrorKind, PolicyDocument};
use eks_teardown_mock::{Account, Fault, Resource};

use crate::{CLUSTER, build, morning, policy};

const ALLOW: &str = r#"{"Effect":"Allow","Action":"logs:*","Resource":"*"}"#;

fn overlay() -> DenyOverlay {
    build(Deny::cluster_log_groups(CLUSTER)).unwrap()
}

/// An account with the role `node`, which has one inline policy.
fn account_with(name: &str, document: impl ToString) -> Account {
    let account = Account::new(7);
    let role = Resource::from(Role::new("node").with_path("/"));
    account.put(role.with_policy(name, document.to_string()));
    account
}

fn stored(account: &Account) -> Option<PolicyDocument> {
    let role = account.resource("node").unwrap();
    role.policy("guard").map(|text| text.parse().unwrap())
}

#[tokio::test(start_paused = true)]
async fn putting_on_and_taking_off_are_idempotent() {
    let (account, overlay) = (account_with("own", policy(ALLOW)), overlay());
    let (before, iam) = (account.resource("node"), account.iam());
    for expected in [Applied::Changed, Applied::Unchanged] {
        assert_eq!(overlay.put_on(&iam, "node").await.unwrap(), expected);
        assert_eq!(stored(&account).as_ref(), Some(overlay.document()));
    }
    for expected in [Applied::Changed, Applied::Unchanged] {
        assert_eq!(overlay.take_off(&iam, "node").await.unwrap(), expected);
        assert_eq!(account.resource("node"), before);
    }
    assert_eq!(account.writes().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_earlier_overlay_of_the_name_is_ours() {
    let earlier = build(Deny::all_log_groups().sid("Old").expires_at(morning())).unwrap();
    let account = account_with("guard", format!("{:#}", earlier.document()));
    overlay().put_on(account.iam(), "node").await.unwrap();
    assert_eq!(stored(&account).as_ref(), Some(overlay().document()));
    earlier.take_off(account.iam(), "node").await.unwrap();
    assert_eq!(stored(&account), None);
}

#[tokio::test(start_paused = true)]
async fn another_policy_of_the_name_is_neither_overwritten_nor_removed() {
    let edited = overlay().merge_into(&policy(ALLOW)).unwrap();
    let anothers = DenyOverlay::builder("other")
        .deny(Deny::all_log_groups())
        .build()
        .unwrap();
    for document in [
        policy(ALLOW).to_string(),
        policy(&ALLOW.replace("Allow", "Deny")).to_string(),
        edited.to_string(),
        anothers.document().to_string(),
        "{}".into(),
    ] {
        let account = account_with("guard", &document);
        let put = overlay().put_on(account.iam(), "node").await;
        for result in [put, overlay().take_off(account.iam(), "node").await] {
            assert_eq!(result.unwrap_err().kind(), ErrorKind::Refused, "{document}");
        }
        assert_eq!(account.writes(), []);
    }
    let account = account_with("GUARD", policy(ALLOW));
    let error = overlay().put_on(account.iam(), "node").await.unwrap_err();
    assert_eq!(
        (error.kind(), account.writes()),
        (ErrorKind::Refused, vec![])
    );
}

#[tokio::test(start_paused = true)]
async fn a_service_linked_role_is_refused_with_the_reason() {
    let (account, name) = (Account::new(7), "AWSServiceRoleForAmazonEKS");
    account.put(Role::new(name).with_path("/aws-service-role/eks.amazonaws.com/"));
    let put = overlay().put_on(account.iam(), name).await;
    for error in [put, overlay().take_off(account.iam(), name).await].map(Result::unwrap_err) {
        assert_eq!(error.kind(), ErrorKind::Protected);
        assert!(error.message().contains("service-linked"));
    }
    assert_eq!(account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn the_roles_other_policies_count_towards_the_limit() {
    let padded = |n| policy(&ALLOW.replace("logs:*", &"x".repeat(n)));
    let room = PolicyDocument::ROLE_INLINE_LIMIT - overlay().document().size() - padded(0).size();
    for (n, expected) in [
        (room, Ok(Applied::Changed)),
        (room + 1, Err(ErrorKind::LimitExceeded)),
    ] {
        let account = account_with("own", format!("{:#}", padded(n)));
        account.inject(Fault::empty_pages());
        let result = overlay().put_on(account.iam(), "node").await;
        assert_eq!(result.map_err(|error| error.kind()), expected);
        assert_eq!(account.writes().len(), usize::from(expected.is_ok()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_cannot_be_read_is_not_absent() {
    let account = account_with("guard", overlay().document());
    account.inject(Fault::deny().on(Operation::GetRolePolicy));
    let put = overlay().put_on(account.iam(), "node").await;
    for result in [put, overlay().take_off(account.iam(), "node").await] {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Denied);
    }
    assert_eq!(account.writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_missing_role_and_a_bad_name() {
    let (iam, overlay) = (Account::new(7).iam(), overlay());
    let error = overlay.put_on(&iam, "gone").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_eq!(
        overlay.take_off(&iam, "gone").await.unwrap(),
        Applied::Unchanged
    );
    for name in ["", "arn:aws:iam::111122223333:role/node"] {
        let error = overlay.take_off(&iam, name).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    }
}

/// Spawning also shows that the futures are `Send`.
#[tokio::test(start_paused = true)]
async fn lost_replies_are_no_failure() {
    let account = account_with("own", policy(ALLOW));
    let task = tokio::spawn(async move {
        let (iam, overlay) = (account.iam(), overlay());
        account.inject(Fault::lost_reply().on_writes().times(1));
        assert_eq!(
            overlay.put_on(&iam, "node").await.unwrap(),
            Applied::Changed
        );
        account.inject(Fault::lost_reply().on_writes().times(1));
        assert_eq!(
            overlay.take_off(&iam, "node").await.unwrap(),
            Applied::Changed
        );
        assert_eq!((stored(&account), account.writes().len()), (None, 4));
    });
    task.await.unwrap();
}
