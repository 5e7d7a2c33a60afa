//! One pass over one Region, for all names at once.
//!
//! EC2's listings have no filter. Half of the marks hold the name in the tag's key, which only a
//! wildcard could match, and a machine that a filter missed would make a cluster in use look dead.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use eks_teardown_core::{
    Clients, Cluster, ClusterName, Error, ErrorKind, Event, Events, KmsAlias, LoadBalancer,
    OrAbsent, Page, Result, Stack, Tags, VpcPartKind,
};
use eks_teardown_waiters::{ClusterIdentity, IdentityGuard};
use futures_util::future::{BoxFuture, join_all};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::time::Instant;

use super::NotRead;
use super::ledger::{Ledger, Thing};
use super::prices::{self, Price};
use crate::Teardown;

const AWAITING: &str = "the scan";

const LOG_PREFIXES: [&str; 3] = [
    "/aws/eks/",
    "/aws/containerinsights/",
    "/aws/otel/containerinsights/",
];

/// The results in order, with few enough calls in flight for any limit on open files.
pub(super) async fn side_by_side<F: Future>(reads: Vec<F>) -> Vec<F::Output> {
    stream::iter(reads).buffered(16).collect().await
}

/// The Region's clusters by name. One that is listed and cannot be described is live all the same.
async fn clusters(teardown: &Teardown) -> Result<BTreeMap<String, Result<Cluster>>> {
    let (eks, now) = (teardown.clients.eks(), teardown.clients.clock().now());
    let names = Page::all(|token| async move { eks.list_clusters(token.as_deref()).await }).await?;
    let describe = |name: String| async move {
        // EKS can miss a cluster and then show it again.
        let find = async {
            let name = ClusterName::new(&name)?;
            let guard = IdentityGuard::new(eks, &name, ClusterIdentity::gone_at(now));
            guard.pause(teardown.scanner().pause).find().await
        };
        let found = find.await.transpose()?;
        Some((name, found))
    };
    let found = side_by_side(names.into_iter().map(describe).collect()).await;
    Ok(found.into_iter().flatten().collect())
}

#[derive(Debug, Default)]
pub(super) struct Scanned {
    pub(super) ledger: Ledger,
    pub(super) not_read: Vec<NotRead>,
    pub(super) warnings: Vec<String>,
}

impl Scanned {
    fn miss(&mut self, teardown: &Teardown, thing: Thing, error: &Error) {
        let (region, things) = (teardown.clients.region(), thing.noun(2));
        let no_client = error.kind() == ErrorKind::Unsupported;
        let skipped = (teardown.selection.skipped.iter()).any(|it| it.name() == thing.name());
        let (excused, hides_doubt) = match thing {
            // These are what shows a self-managed cluster, so nothing excuses them.
            Thing::Instance | Thing::ScalingGroup | Thing::Volume => (false, true),
            Thing::Stack | Thing::Alias => (no_client || skipped, true),
            Thing::NatGateway | Thing::Address => (no_client || skipped, false),
            _ => (skipped, true),
        };
        if excused {
            self.ledger.without_stacks |= thing == Thing::Stack;
            let why = error.summary();
            (self.warnings).push(format!("The {things} of {region} were left out: {why}."));
        } else {
            self.ledger.blind_to = self.ledger.blind_to.or(hides_doubt.then_some(thing));
            (self.not_read).push(NotRead::new(region, format!("{things}: {error}")));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    Everything,
    /// Without the balancers' tags and the keys' prices, which take most of a scan's calls.
    SignsOfUse,
}

/// An error means that EKS could not be asked, so that nothing can be said of any name.
pub(super) async fn region(teardown: &Teardown, events: &Events, depth: Depth) -> Result<Scanned> {
    let scan = Scan {
        clients: &teardown.clients,
        events,
        depth,
        began: Instant::now(),
        seen: AtomicUsize::new(0),
        ledger: Mutex::default(),
    };
    let work = async {
        let (things, reads): (Vec<_>, Vec<_>) = scan.reads().into_iter().unzip();
        let results = join_all(reads).await;
        // Last, so that a cluster that was made meanwhile is not taken for dead.
        let clusters = clusters(teardown).await?;
        let mut scanned = Scanned {
            ledger: std::mem::take(&mut *scan.ledger()),
            ..Scanned::default()
        };
        for (thing, result) in things.into_iter().zip(results) {
            match result {
                Err(error) if error.kind() != ErrorKind::NotOffered => {
                    scanned.miss(teardown, thing, &error);
                }
                _ => {}
            }
        }
        for (name, found) in clusters {
            if let Err(error) = &found {
                let unread = NotRead::new(teardown.clients.region(), error.to_string());
                scanned.not_read.push(unread.of(&name));
            }
            scanned.ledger.live.insert(name, found.ok());
        }
        Ok(scanned)
    };
    let scanned = teardown.in_time(AWAITING, events.with_retries(work)).await;
    events.emit(Event::finished(
        AWAITING,
        scanned.is_ok(),
        scan.began.elapsed(),
    ));
    scanned
}

struct Scan<'a> {
    clients: &'a Clients,
    events: &'a Events,
    depth: Depth,
    began: Instant,
    seen: AtomicUsize,
    ledger: Mutex<Ledger>,
}

/// Books each item of a listing as its page arrives, and keeps none.
macro_rules! book {
    ($scan:ident, $client:ident . $call:ident($($argument:expr),*), |$ledger:ident, $item:ident| $book:expr) => {
        async move {
            let client = $scan.clients.$client()?;
            let page = |token: Option<String>| async move {
                let page = client.$call($($argument,)* token.as_deref()).await?;
                let $ledger = &mut *$scan.ledger();
                for $item in page.items() {
                    $book;
                }
                Ok(page)
            };
            $scan.pages(page, |_| false).await.map(drop)
        }
        .boxed()
    };
}

impl Scan<'_> {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// [`Page::matching`], with an event for each page.
    async fn pages<T, F: Future<Output = Result<Page<T>>>>(
        &self,
        mut fetch: impl FnMut(Option<String>) -> F,
        mut keep: impl FnMut(&T) -> bool,
    ) -> Result<Vec<T>> {
        let page = |token| {
            let saw = format!("resources read: {}", self.seen.load(Ordering::Relaxed));
            (self.events).emit(Event::poll(AWAITING, saw, self.began.elapsed()));
            fetch(token)
        };
        let count = |item: &T| {
            self.seen.fetch_add(1, Ordering::Relaxed);
            keep(item)
        };
        Page::matching(page, count).await
    }

    fn reads(&self) -> Vec<(Thing, BoxFuture<'_, Result<()>>)> {
        let instances = book!(self, ec2.describe_instances(&[]), |ledger, it| ledger
            .instance(it));
        let groups = book!(self, auto_scaling.describe_groups(), |ledger, it| ledger
            .scaling_group(it));
        let volumes = book!(self, ec2.describe_volumes(&[]), |ledger, it| ledger
            .volume(it));
        let interfaces = book!(self, ec2.describe_network_interfaces(&[]), |ledger, it| {
            ledger.interface(it)
        });
        let security_groups = book!(self, ec2.describe_security_groups(&[]), |ledger, it| {
            ledger.tagged(Thing::SecurityGroup, it.id(), it.tags(), None, Price::Free)
        });
        let templates = book!(self, ec2.describe_launch_templates(&[]), |ledger, it| {
            ledger.tagged(
                Thing::Template,
                it.id(),
                it.tags(),
                it.created_at(),
                Price::Free,
            )
        });
        let nat = VpcPartKind::NatGateway;
        let gateways = book!(self, ec2.describe_vpc_parts(nat, &[]), |ledger, it| {
            if matches!(it.state(), "pending" | "available") {
                let (made, price) = (it.created_at(), prices::NAT_GATEWAY);
                ledger.tagged(Thing::NatGateway, it.id(), it.tags(), made, price);
            }
        });
        let mut reads = vec![
            (Thing::Instance, instances),
            (Thing::ScalingGroup, groups),
            (Thing::Volume, volumes),
            (Thing::Interface, interfaces),
            (Thing::SecurityGroup, security_groups),
            (Thing::Template, templates),
            (Thing::NatGateway, gateways),
            (Thing::Address, self.addresses().boxed()),
            (Thing::LogGroup, self.log_groups().boxed()),
            (Thing::Stack, self.stacks().boxed()),
            (Thing::Alias, self.aliases().boxed()),
        ];
        if self.depth == Depth::Everything {
            reads.extend([
                (Thing::Balancer, self.classic_balancers().boxed()),
                (Thing::Balancer, self.balancers().boxed()),
                (Thing::TargetGroup, self.target_groups().boxed()),
            ]);
        }
        reads
    }

    async fn addresses(&self) -> Result<()> {
        for it in self.clients.ec2()?.describe_addresses(&[]).await? {
            (self.ledger()).tagged(Thing::Address, it.id(), it.tags(), None, prices::ADDRESS);
        }
        Ok(())
    }

    async fn log_groups(&self) -> Result<()> {
        for prefix in LOG_PREFIXES {
            book!(self, logs.describe_log_groups(prefix), |ledger, it| ledger
                .log_group(prefix, it))
            .await?;
        }
        Ok(())
    }

    fn book_balancers(&self, page: &Page<LoadBalancer>, tags: &BTreeMap<String, Tags>) {
        for it in page.items() {
            if let Some(tags) = tags.get(it.id()) {
                let (made, price) = (it.created_at(), prices::of_balancer(it));
                (self.ledger()).tagged(Thing::Balancer, it.name(), tags, made, price);
            }
        }
    }

    async fn classic_balancers(&self) -> Result<()> {
        let elb = self.clients.elb()?;
        let page = |token: Option<String>| async move {
            let page = elb.describe_load_balancers(token.as_deref()).await?;
            let names = Vec::from_iter(page.items().iter().map(|it| it.id().to_owned()));
            self.book_balancers(&page, &elb.tags_of(&names).await?);
            Ok(page)
        };
        self.pages(page, |_| false).await.map(drop)
    }

    async fn balancers(&self) -> Result<()> {
        let elb = self.clients.elbv2()?;
        let page = |token: Option<String>| async move {
            let page = elb.describe_load_balancers(token.as_deref()).await?;
            let arns = Vec::from_iter(page.items().iter().map(|it| it.id().to_owned()));
            self.book_balancers(&page, &elb.tags_of(&arns).await?);
            Ok(page)
        };
        self.pages(page, |_| false).await.map(drop)
    }

    async fn target_groups(&self) -> Result<()> {
        let elb = self.clients.elbv2()?;
        let page = |token: Option<String>| async move {
            let page = elb.describe_target_groups(None, token.as_deref()).await?;
            let arns = Vec::from_iter(page.items().iter().map(|it| it.arn().to_owned()));
            for (arn, tags) in elb.tags_of(&arns).await? {
                (self.ledger()).tagged(Thing::TargetGroup, &arn, &tags, None, Price::Free);
            }
            Ok(page)
        };
        self.pages(page, |_| false).await.map(drop)
    }

    /// The listing has no tags, and a stack's name does not show where its cluster's ends.
    async fn stacks(&self) -> Result<()> {
        let client = self.clients.cloud_formation()?;
        let page =
            |token: Option<String>| async move { client.list_stacks(token.as_deref()).await };
        let wanted =
            |it: &Stack| it.name().starts_with("eksctl-") || it.name().starts_with("Karpenter-");
        let book = |listed: Stack| async move {
            let found = client.describe_stack(listed.id()).await.or_absent()?;
            if let Some(stack) = found.filter(|it| it.status().as_str() != "DELETE_COMPLETE") {
                self.ledger().stack(&stack);
            }
            Ok(())
        };
        let reads = Vec::from_iter(self.pages(page, wanted).await?.into_iter().map(book));
        side_by_side(reads).await.into_iter().collect()
    }

    async fn aliases(&self) -> Result<()> {
        fn cluster(alias: &KmsAlias) -> Option<ClusterName> {
            ClusterName::new(alias.name().strip_prefix("alias/eks/")?).ok()
        }

        let kms = self.clients.kms()?;
        let page =
            |token: Option<String>| async move { kms.list_aliases(None, token.as_deref()).await };
        let book = |alias: KmsAlias| async move {
            let name = cluster(&alias)?;
            // A key's own policy may shut us out, and only its price rests on this.
            let key = match self.depth {
                Depth::Everything => kms.describe_key(alias.name()).await.ok(),
                Depth::SignsOfUse => None,
            };
            let price = key.map_or(Price::Unknown, |key| prices::of_key(&key));
            (self.ledger().of(name.as_str()))
                .hold(Thing::Alias, alias.created_at(), price)
                .prove("its KMS alias");
            Some(())
        };
        let aliases = self.pages(page, |it| cluster(it).is_some()).await?;
        side_by_side(aliases.into_iter().map(book).collect()).await;
        Ok(())
    }
}
