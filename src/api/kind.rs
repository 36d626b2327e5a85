//! The kinds of group, and a reference to an object of one.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Kind {
    NodeGroup,
    SelfManagedNodeGroup,
    FargateProfile,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::NodeGroup, Self::SelfManagedNodeGroup, Self::FargateProfile];

    /// The kind as Kubernetes spells it. It is stored in tags, and hashed into the name of every resource.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NodeGroup => "NodeGroup",
            Self::SelfManagedNodeGroup => "SelfManagedNodeGroup",
            Self::FargateProfile => "FargateProfile",
        }
    }

    /// Its section of a TargetCluster's `defaults`.
    pub fn section(self) -> &'static str {
        match self {
            Self::NodeGroup => "nodeGroup",
            Self::SelfManagedNodeGroup => "selfManagedNodeGroup",
            Self::FargateProfile => "fargateProfile",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Displays as `Kind/namespace/name`, the value of the `drover.dev/object` tag.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ObjectRef {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.kind, self.namespace, self.name)
    }
}

impl std::str::FromStr for ObjectRef {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let [kind, namespace, name] = text.split('/').collect::<Vec<_>>()[..] else {
            return Err("it is not of the form Kind/namespace/name");
        };
        let kind = Kind::ALL.into_iter().find(|known| known.as_str() == kind).ok_or("it names no kind of group")?;
        let is_name = |name: &str| {
            (1..=63).contains(&name.len()) && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'))
        };
        if !is_name(namespace) || !is_name(name) {
            return Err("its namespace or its name is not one that an object can have");
        }
        Ok(Self { kind, namespace: namespace.to_owned(), name: name.to_owned() })
    }
}
