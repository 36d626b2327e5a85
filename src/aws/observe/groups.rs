//! Reads managed groups, Auto Scaling groups and Fargate profiles: an object's own, and the cluster's others.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;

use super::Reader;
use crate::api::{Kind, Tags, iam_name};
use crate::aws::cache::{Interest, Listing, MonotonicTime, Scan};
use crate::aws::convert::GroupRecord;
use crate::aws::{AwsError, ErrorKind, Result};
use crate::model::state::StateTag;
use crate::model::tags::{self, MANAGED_BY};
use crate::model::{Cluster, Identity, PeerGroup, State};
use crate::plan::{Request, needs_peer};

/// How many revisions' names are tried when an object has no Auto Scaling group with its tags.
const PROBED_REVISIONS: u32 = 50;
/// How long a read may miss a tag that was just written.
const TAG_LAG: Duration = Duration::from_secs(10);

pub type Records = BTreeMap<String, Arc<GroupRecord>>;

impl Reader<'_> {
    /// Lists the cluster's groups of one kind. Auto Scaling groups are listed only if they have drover's cluster tag.
    pub async fn group_names(&self, kind: Kind, cluster_arn: &str, since: MonotonicTime) -> Result<Arc<Listing>> {
        let list = async {
            match kind {
                Kind::NodeGroup => self.aws.list_managed_groups().await,
                Kind::FargateProfile => self.aws.list_fargate_profiles().await,
                Kind::SelfManagedNodeGroup => {
                    let mut groups = self.find_scaling_groups(vec![tagged(tags::CLUSTER, cluster_arn)]).await?;
                    groups.retain(|_, group| !group.revision.tags.contains_key(MANAGED_BY));
                    Ok(groups.into_keys().collect())
                }
            }
        };
        self.aws.cache.names.get(&kind, since, Listing::of(list)).await
    }

    pub async fn find_scaling_groups(&self, filters: Vec<(String, String)>) -> Result<Records> {
        let began = MonotonicTime::now();
        Ok(self.keep_scaling_groups(began, self.aws.find_scaling_groups(filters).await?))
    }

    fn keep_scaling_groups(&self, began: MonotonicTime, groups: HashMap<String, Arc<GroupRecord>>) -> Records {
        for (name, group) in &groups {
            self.aws.cache.scaling_groups.put(name, began, Some(group.clone()));
        }
        groups.into_iter().collect()
    }

    /// The listed groups, those in `more`, and those that the list may have missed.
    pub async fn scan_groups(
        &self,
        kind: Kind,
        listing: &Listing,
        more: Vec<String>,
        interest: &(dyn Fn(&str, Option<&GroupRecord>) -> Interest + Sync),
    ) -> Result<Records> {
        let cache = self.aws.cache.groups(kind);
        let expected = cache.expected("", |name, group| {
            !listing.names.contains(name)
                && (kind != Kind::SelfManagedNodeGroup || is_self_managed(&group.revision.tags))
        });
        let names = listing.names.iter().cloned().chain(expected).chain(more).collect();
        let read = |name: String| self.read_group(kind, name).boxed();
        Scan { cache, listing, interest, read: &read }.run(names).await
    }

    /// EKS may delete a role's access entry along with a group (AUTH-9), so no read of it from before will do.
    async fn read_group(&self, kind: Kind, name: String) -> Result<Option<GroupRecord>> {
        let (cache, group) = (&self.aws.cache, self.aws.read_group(kind, &name).await?);
        let is_going = group.as_ref().is_none_or(|group| group.revision.is_being_deleted());
        if is_going
            && let Some((_, Some(last))) = cache.groups(kind).last(&name)
            && let Some(role) = &last.revision.role_arn
        {
            cache.access_entries.invalidate_if(|entry| iam_name(&entry.principal_arn) == iam_name(role));
        }
        Ok(group)
    }

    pub(super) async fn own_groups(
        &self,
        request: &Request,
        cluster: &Cluster,
    ) -> Result<(Vec<Arc<GroupRecord>>, Vec<PeerGroup>)> {
        let cluster_arn = cluster.arn();
        let (mut own, mut peers) = (Vec::new(), Vec::new());
        for kind in Kind::ALL {
            let groups = if cluster.live().is_none() && kind != Kind::SelfManagedNodeGroup {
                continue;
            } else if kind == request.identity.object.kind {
                let (groups, mine) = self.groups_of_own_kind(request, cluster_arn).await?;
                own = mine;
                groups
            } else {
                let since = self.others();
                let listing = self.group_names(kind, cluster_arn, since).await?;
                self.scan_groups(kind, &listing, Vec::new(), &|_, _| Interest::Other(since)).await?
            };
            let in_cluster = |peer: &PeerGroup| {
                let tagged = peer.tags.get(tags::CLUSTER).is_some_and(|arn| arn == cluster_arn);
                kind != Kind::SelfManagedNodeGroup || (tagged && is_self_managed(&peer.tags))
            };
            peers.extend(groups.values().filter_map(|group| self.peer(request, kind, group)).filter(in_cluster));
        }
        Ok((own, peers))
    }

    fn others(&self) -> MonotonicTime {
        if self.fresh { self.shared() } else { self.since }
    }

    /// Reads the groups of the object's kind, and returns all of them and the object's own.
    async fn groups_of_own_kind(
        &self,
        request: &Request,
        cluster_arn: &str,
    ) -> Result<(Records, Vec<Arc<GroupRecord>>)> {
        let (identity, kind) = (&request.identity, request.identity.object.kind);
        let self_managed = kind == Kind::SelfManagedNodeGroup;
        let adopted = request.policy.adopt.as_ref().and_then(|adopt| adopt.name.clone());
        let identities = request.identities();
        let stem = identity.template_name();
        let is_own = |name: &str, group: Option<&GroupRecord>| {
            let tags =
                group.map(|group| &group.revision.tags).filter(|tags| !self_managed || !tags.contains_key(MANAGED_BY));
            let named = name.contains(&stem) && identity.could_name(name);
            adopted.as_deref() == Some(name)
                || named
                || tags.is_some_and(|tags| identities.iter().any(|it| it.is_named_by(tags)))
        };
        let others = self.others();
        let interest = |name: &str, last: Option<&GroupRecord>| {
            // Another profile's operation holds up this one's (FG-1, FG-3).
            let busy = |last: &GroupRecord| matches!(last.revision.state, State::Creating | State::Deleting);
            if is_own(name, last) {
                Interest::Own(self.since)
            } else {
                Interest::Other(if kind == Kind::FargateProfile && last.is_some_and(busy) {
                    self.since
                } else {
                    others
                })
            }
        };

        let listed_since = match kind {
            Kind::NodeGroup => self.recent,
            Kind::SelfManagedNodeGroup => others,
            Kind::FargateProfile => self.since,
        };
        let listing = self.group_names(kind, cluster_arn, listed_since).await?;
        let mut more = Vec::from_iter(adopted.clone());
        for identity in identities.iter().filter(|_| self_managed && self.fresh) {
            let filters = vec![tagged(tags::CLUSTER, cluster_arn), tagged(tags::OBJECT, &identity.object.to_string())];
            more.extend(self.find_scaling_groups(filters).await?.into_keys());
        }
        let mut groups = self.scan_groups(kind, &listing, more, &interest).await?;
        if self_managed && !groups.iter().any(|(name, group)| is_own(name, Some(group))) {
            let untagged = self.probe_names(identity).await?;
            groups.extend(self.scan_groups(kind, &listing, untagged, &interest).await?);
        }
        if !self_managed {
            let mut missing = listing.names.clone();
            // Without a group of its own, any of them could be one that the object once adopted.
            let has_one = groups.iter().any(|(name, group)| is_own(name, Some(group)));
            missing.retain(|name| !groups.contains_key(name) && (is_own(name, None) || !has_one));
            self.confirm_absent(kind, cluster_arn, missing).await?;
        }
        let own =
            groups.iter().filter(|(name, group)| is_own(name, Some(group))).map(|(_, group)| group.clone()).collect();
        Ok((groups, own))
    }

    /// The Auto Scaling groups that have a name of the object's, whatever their tags.
    async fn probe_names(&self, identity: &Identity) -> Result<Vec<String>> {
        let probe = async {
            let began = MonotonicTime::now();
            let names = (0..PROBED_REVISIONS).map(|number| identity.revision_name(number)).collect();
            Ok(self.keep_scaling_groups(began, self.aws.read_scaling_groups(names).await?).into_keys().collect())
        };
        self.aws.cache.probed_names.get(&identity.revision_name(0), self.recent, probe).await
    }

    /// A group that is listed and then not found has just gone, or else the describe lags behind.
    async fn confirm_absent(&self, kind: Kind, cluster_arn: &str, missing: BTreeSet<String>) -> Result<()> {
        if missing.is_empty() {
            return Ok(());
        }
        let listing = self.group_names(kind, cluster_arn, MonotonicTime::now()).await?;
        missing.intersection(&listing.names).next().map_or(Ok(()), |name| {
            Err(AwsError::new(ErrorKind::Transient, format!("EKS lists {name} but does not describe it")))
        })
    }

    /// Describes a group as a peer. It counts a `maxGroups` slot that this process has just taken for the group, which
    /// the read may not show yet.
    fn peer(&self, request: &Request, kind: Kind, group: &GroupRecord) -> Option<PeerGroup> {
        let (cache, revision) = (&self.aws.cache, &group.revision);
        let key = if kind == Kind::SelfManagedNodeGroup { &revision.name } else { &revision.arn };
        let unseen = cache.rollouts_written.last(key).and_then(|(written, rollout)| {
            let (read, _) = cache.groups(kind).last(&revision.name)?;
            rollout.filter(|_| read < written.plus(TAG_LAG))
        });
        let mut tags = Cow::Borrowed(&revision.tags);
        if let Some(rollout) = unseen {
            tags.to_mut().edit(|tags| _ = tags.insert(StateTag::Rollout.to_string(), rollout));
        }
        needs_peer(request, kind, revision.state, &tags).then(|| PeerGroup {
            kind,
            name: revision.name.clone(),
            state: revision.state,
            max: revision.sizes().max,
            selectors: revision.selectors().to_vec(),
            tags: tags.into_owned(),
        })
    }
}

pub fn tagged(key: &str, value: &str) -> (String, String) {
    (format!("tag:{key}"), value.to_owned())
}

fn is_self_managed(tags: &Tags) -> bool {
    !tags.contains_key(MANAGED_BY) && tags.contains_key(tags::CLUSTER)
}
