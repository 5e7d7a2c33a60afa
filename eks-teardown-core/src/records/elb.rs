use std::time::SystemTime;

words! {
    /// The kind of a load balancer.
    LoadBalancerKind {
        Classic = "classic",
        Application = "application",
        Network = "network",
        Gateway = "gateway",
    }
}

words! {
    /// The state of a target. A classic balancer's `InService` is `Healthy`, its `OutOfService`
    /// is `Unhealthy`, and an instance that it is deregistering is `Draining`.
    TargetState {
        Initial = "initial",
        Healthy = "healthy",
        Unhealthy = "unhealthy",
        UnhealthyDraining = "unhealthy.draining",
        Draining = "draining",
        Unused = "unused",
        Unavailable = "unavailable",
    }
}

record! {
    /// A load balancer of any kind. Its tags and its protection take calls of their own.
    LoadBalancer(
        /// Its ARN, or for a classic balancer its name.
        id
    ) {
        /// Its name.
        name, with_name: text;
        /// Its kind.
        kind, with_kind: value<LoadBalancerKind>;
        /// The id of its VPC.
        vpc, with_vpc: maybe_text;
        /// Its DNS name, which Kubernetes copies into the status of the object that made it.
        dns_name, with_dns_name: maybe_text;
        /// The ids of its security groups.
        security_groups, with_security_groups: list<String>;
        /// When it was made.
        created_at, with_created_at: maybe_copy<SystemTime>;
    }
}

impl LoadBalancer {
    /// The description of the network interfaces of the balancer with this [id](Self::id). They
    /// carry no tags, so nothing else ties them to it.
    ///
    /// ```
    /// use eks_teardown_core::LoadBalancer;
    ///
    /// let arn = "arn:aws:elasticloadbalancing:eu-west-1:111122223333:loadbalancer/app/web/50dc6c49";
    /// assert_eq!(LoadBalancer::interface_description(arn), "ELB app/web/50dc6c49");
    /// assert_eq!(LoadBalancer::interface_description("a0123"), "ELB a0123");
    /// ```
    pub fn interface_description(id: &str) -> String {
        format!(
            "ELB {}",
            id.split_once(":loadbalancer/").map_or(id, |(_, path)| path)
        )
    }
}

record! {
    /// A target group. Its tags take a call of their own.
    TargetGroup(
        /// Its ARN.
        arn
    ) {
        /// Its name.
        name, with_name: text;
        /// The id of its VPC.
        vpc, with_vpc: maybe_text;
        /// The ARNs of the balancers that send to it.
        load_balancers, with_load_balancers: list<String>;
    }
}

record! {
    /// Something that a balancer sends traffic to.
    Target(
        /// An instance id, an IP address or an ARN.
        id
    ) {
        /// The port that it is registered with.
        port, with_port: maybe_copy<u16>;
        /// The zone that it is registered in; `all` for an address outside the VPC.
        zone, with_zone: maybe_text;
        /// Its state.
        state, with_state: value<TargetState>;
    }
}
