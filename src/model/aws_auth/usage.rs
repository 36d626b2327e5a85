//! What a role is used for, and how each use is spelled to EKS (AUTH-4 to AUTH-6, AUTH-12).

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::api::{AmiType, Os, ResolvedGroup};
use crate::model::AccessEntryType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Usage {
    Linux,
    Windows,
    Fargate,
}

impl Usage {
    pub fn of_group(group: &ResolvedGroup) -> Self {
        group.node_spec().map_or(Self::Fargate, |node_spec| Self::of_ami_type(node_spec.ami_type))
    }

    pub fn of_ami_type(ami_type: AmiType) -> Self {
        if ami_type.os() == Os::Windows { Self::Windows } else { Self::Linux }
    }

    pub fn of_entry_type(entry_type: &AccessEntryType) -> Option<Self> {
        match entry_type {
            AccessEntryType::Ec2Linux => Some(Self::Linux),
            AccessEntryType::Ec2Windows => Some(Self::Windows),
            AccessEntryType::FargateLinux => Some(Self::Fargate),
            AccessEntryType::Other(_) => None,
        }
    }

    pub fn entry_type(self) -> AccessEntryType {
        match self {
            Self::Linux => AccessEntryType::Ec2Linux,
            Self::Windows => AccessEntryType::Ec2Windows,
            Self::Fargate => AccessEntryType::FargateLinux,
        }
    }

    pub fn username(self) -> &'static str {
        match self {
            Self::Linux | Self::Windows => "system:node:{{EC2PrivateDNSName}}",
            Self::Fargate => "system:node:{{SessionName}}",
        }
    }

    pub fn groups(self) -> &'static [&'static str] {
        match self {
            Self::Linux => &["system:bootstrappers", "system:nodes"],
            Self::Windows => &["system:bootstrappers", "system:nodes", "eks:kube-proxy-windows"],
            Self::Fargate => &["system:bootstrappers", "system:nodes", "system:node-proxier"],
        }
    }

    /// The service that assumes the role.
    pub fn service(self) -> &'static str {
        match self {
            Self::Linux | Self::Windows => "ec2.amazonaws.com",
            Self::Fargate => "eks-fargate-pods.amazonaws.com",
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Linux => "Linux nodes",
            Self::Windows => "Windows nodes",
            Self::Fargate => "Fargate pods",
        })
    }
}
