//! Who an object is to AWS, and what its resources are called. Names are stored in AWS: never change their form.

use super::digest::digest;
use super::tags;
use crate::api::{Kind, ObjectRef, Tags};

const HASH_LENGTH: usize = 8;
const VARIANT_LENGTH: usize = 5;
const LONGEST_EKS_NAME: usize = 63;
/// Leaves room within EKS's 63 characters for the hash, a revision and `SORTS_FIRST`.
const STEM_LENGTH: usize = 46;
/// Leaves room within IAM's 64 characters for `drover-`, the hash and a variant.
const ROLE_STEM_LENGTH: usize = 42;
const FARGATE_COUNTDOWN: u32 = 100_000;
const SORTS_FIRST: &str = "0-";
/// EKS keeps the names of profiles that start with this for itself (FG-10).
const RESERVED: &str = "eks-";
/// Goes before such a name. It is no longer than `SORTS_FIRST`.
const BEFORE_RESERVED: &str = "f-";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub owner: String,
    pub cluster_arn: String,
    pub object: ObjectRef,
}

impl Identity {
    fn hash(&self) -> String {
        digest(&(&self.owner, &self.cluster_arn, self.object.to_string()), HASH_LENGTH)
    }

    /// The object's name in the characters that every AWS service takes.
    fn stem(&self, length: usize) -> String {
        self.object.name.chars().take(length).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect()
    }

    pub fn template_name(&self) -> String {
        format!("{}-{}", self.stem(STEM_LENGTH), self.hash())
    }

    pub fn revision_name(&self, revision: u32) -> String {
        match self.object.kind {
            Kind::FargateProfile => {
                let name = self.counted_down(revision);
                if name.starts_with(RESERVED) { format!("{BEFORE_RESERVED}{name}") } else { name }
            }
            _ => format!("{}-{revision}", self.template_name()),
        }
    }

    /// The profile whose name sorts first gets the pods (FG-8).
    fn counted_down(&self, revision: u32) -> String {
        format!("{}-{:05}", self.template_name(), FARGATE_COUNTDOWN.saturating_sub(revision))
    }

    /// A profile name that wins the pods from `predecessor`, which may be adopted and so called anything.
    pub fn profile_name_before(&self, revision: u32, predecessor: &str) -> Option<String> {
        // A predecessor that came from another object may have the prefix already.
        let prefixed = (1..).map(|times| format!("{}{}", SORTS_FIRST.repeat(times), self.counted_down(revision)));
        let prefixed = prefixed.take_while(|name| name.len() <= LONGEST_EKS_NAME);
        [self.revision_name(revision)].into_iter().chain(prefixed).find(|name| name.as_str() < predecessor)
    }

    /// Whether `name` is one that some revision of this object would get.
    pub fn could_name(&self, name: &str) -> bool {
        name.contains(&format!("{}-", self.template_name()))
    }

    /// What the names of this object's roles start with, whichever owner made them.
    pub fn role_prefix(&self) -> String {
        format!("drover-{}-", self.stem(ROLE_STEM_LENGTH))
    }

    /// A role cannot move to another path, nor serve both Linux and Windows (AUTH-12), so each pairing has a name.
    pub fn role_name(&self, path: &str, windows: bool) -> String {
        let variant = if path == "/" && !windows {
            String::new()
        } else {
            format!("-{}", digest(&(path, windows), VARIANT_LENGTH))
        };
        format!("{}{}{variant}", self.role_prefix(), self.hash())
    }

    /// The end of a role's name that stands for its path and OS, unless those are the default ones.
    pub fn role_variant(name: &str) -> Option<&str> {
        name.rsplit('-').next().filter(|last| last.len() == VARIANT_LENGTH)
    }

    /// Whether `name` is one that some role of this object would get.
    pub fn could_name_role(&self, name: &str) -> bool {
        name.starts_with(&self.role_name("/", false))
    }

    pub fn ownership_tags(&self) -> Tags {
        [
            (tags::OWNER, self.owner.clone()),
            (tags::CLUSTER, self.cluster_arn.clone()),
            (tags::OBJECT, self.object.to_string()),
        ]
        .map(|(key, value)| (key.to_owned(), value))
        .into()
    }

    /// The tags name this object and cluster, under this owner or another.
    pub fn is_named_by(&self, tags: &Tags) -> bool {
        // The name alone rules out most of a cluster's resources, with no allocation.
        let is_this = |object: &String| object.ends_with(&self.object.name) && *object == self.object.to_string();
        tags.get(tags::OBJECT).is_some_and(is_this) && tags.get(tags::CLUSTER) == Some(&self.cluster_arn)
    }

    pub fn owns(&self, tags: &Tags) -> bool {
        self.is_named_by(tags) && tags.get(tags::OWNER) == Some(&self.owner)
    }

    /// What a new resource is created with.
    pub fn tags_at_creation(&self, user_tags: &Tags) -> Tags {
        let mut tags = tags::with_keys(user_tags);
        tags.extend(self.ownership_tags());
        tags
    }
}
