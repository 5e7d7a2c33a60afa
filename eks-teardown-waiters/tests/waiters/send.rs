//! Every wait can be spawned on a runtime with several threads.

use std::future::ready;

use eks_teardown_core::{Clients, ClusterName, Result};
use eks_teardown_waiters::{
    Balancers, EksWaiter, Judgement, LoadBalancerWaiter, LogGroupWaiter, RoleDeletionWaiter, Waiter,
};

/// The compiler makes this check. One `async` block holds all the waits, since a closure that is
/// not general enough over lifetimes shows only inside another future.
#[expect(dead_code)]
fn every_wait(clients: Clients, name: ClusterName) -> impl Future<Output = Result<()>> + Send {
    let logs = clients.logs().cloned();
    async move {
        let waiter = Waiter::new("anything");
        let probe = || clients.eks().describe_cluster(name.as_str());
        waiter.until(probe, |_| Judgement::done()).await?;
        waiter.until_look(probe, |_| Judgement::done()).await?;

        let logs = LogGroupWaiter::new(logs?).before_delete(|_| ready(Ok(())));
        logs.wait_until_settled(&name.log_group()).await?;
        logs.delete_until_settled("/a").await?;
        logs.wait_until_all_settled(&["/a", "/b"]).await?;
        let names = name.container_insights_log_groups();
        logs.delete_until_all_settled(&names).await?;

        let eks = EksWaiter::new(clients.eks());
        eks.cluster_deleted(&name).await?;
        eks.cluster_active(&name).await?;
        eks.node_group_active(&name, "a").await?;
        eks.node_group_deleted(&name, "a").await?;
        eks.fargate_profile_deleted(&name, "a").await?;
        eks.update_finished(&name, Some("a"), "1").await?;

        let balancers = LoadBalancerWaiter::from_clients(&clients);
        balancers.wait_until_deregistered(&name).await?;
        balancers.wait_until_drained(&name).await?;
        let given = Balancers::of_ids(["a"]);
        balancers.delete_until_drained(given).await?;

        let roles = RoleDeletionWaiter::new(clients.iam()?);
        roles.delete_until_gone("a").await?;
        roles.wait_for_task("a").await?;
        Ok(())
    }
}
