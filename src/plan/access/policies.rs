//! The policies of a role that drover makes (IAM-1 to IAM-3).

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde_json::{Value, json};

use crate::api::{ClusterInfo, Iam, iam_name};
use crate::model::Role;
use crate::model::aws_auth::Usage;

const VERSION: &str = "2012-10-17";
/// AWS has no managed policy for the CNI on IPv6 (IAM-2), so the account's administrator makes this one.
const IPV6_CNI_POLICY: &str = "drover-cni-ipv6";
const USER_POLICY: &str = "drover-inline";

pub(super) struct Policies {
    pub trust: Value,
    pub attached: BTreeSet<String>,
    pub inline: BTreeMap<String, Value>,
}

impl Policies {
    pub fn new(cluster: &ClusterInfo, iam: &Iam, usage: Usage, live: Option<&Role>) -> Self {
        let mut inline = BTreeMap::new();
        let is_ipv6 = matches!(cluster.service_cidr, IpNet::V6(_));
        let mut attached = policies_to_attach(&cluster.partition, &cluster.account_id, iam, usage, is_ipv6);
        if is_ipv6
            && has_cni(iam, usage)
            && let Some(policy) = live.and_then(|role| inline_ipv6_cni(role, &cluster.partition))
        {
            attached.retain(|arn| iam_name(arn) != IPV6_CNI_POLICY || iam.additional_policies.contains(arn));
            inline.insert(IPV6_CNI_POLICY.to_owned(), policy);
        }
        inline.extend(iam.inline_policy.clone().map(|policy| (USER_POLICY.to_owned(), policy)));
        Self { trust: trust(cluster, usage), attached, inline }
    }
}

fn has_cni(iam: &Iam, usage: Usage) -> bool {
    iam.attach_cni_policy.unwrap_or(usage != Usage::Fargate)
}

/// The ARNs of the managed policies of a new role.
pub fn policies_to_attach(partition: &str, account: &str, iam: &Iam, usage: Usage, is_ipv6: bool) -> BTreeSet<String> {
    let mut managed = match usage {
        Usage::Fargate => vec!["AmazonEKSFargatePodExecutionRolePolicy"],
        Usage::Linux | Usage::Windows => vec!["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly"],
    };
    let for_ipv6 = format!("arn:{partition}:iam::{account}:policy/{IPV6_CNI_POLICY}");
    if has_cni(iam, usage) {
        managed.push(if is_ipv6 { &for_ipv6 } else { "AmazonEKS_CNI_Policy" });
    }
    let arn = |policy: &str| match policy.starts_with("arn:") {
        true => policy.to_owned(),
        false => format!("arn:{partition}:iam::aws:policy/{policy}"),
    };
    managed.into_iter().chain(iam.additional_policies.iter().map(String::as_str)).map(arn).collect()
}

fn trust(cluster: &ClusterInfo, usage: Usage) -> Value {
    let ClusterInfo { partition, region, account_id, name, .. } = cluster;
    let service = usage.service();
    let statement = match usage {
        Usage::Fargate => json!({
            "Effect": "Allow",
            "Principal": {"Service": service},
            "Action": "sts:AssumeRole",
            "Condition": {
                "ArnLike": {"aws:SourceArn": format!("arn:{partition}:eks:{region}:{account_id}:fargateprofile/{name}/*")}
            },
        }),
        // EC2 has gone by both names in China.
        _ if partition == "aws-cn" => json!({
            "Effect": "Allow",
            "Principal": {"Service": [service, format!("{service}.cn")]},
            "Action": "sts:AssumeRole",
        }),
        _ => json!({"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"}),
    };
    json!({"Version": VERSION, "Statement": [statement]})
}

/// The fix for a policy that IAM cannot attach because it does not exist.
pub fn fix_for_missing_policy(arn: &str) -> &'static str {
    if iam_name(arn) == IPV6_CNI_POLICY {
        "nodes on IPv6 need it: create it from deploy/iam/cni-ipv6.json, or set iam.attachCNIPolicy to false if the \
         VPC CNI has a role of its own"
    } else {
        "create it, or remove it from iam.additionalPolicies"
    }
}

/// A role that has exactly these rights inline keeps them, so its nodes depend on no policy that may not exist.
fn inline_ipv6_cni(role: &Role, partition: &str) -> Option<Value> {
    let policy = json!({"Version": VERSION, "Statement": [
        {
            "Effect": "Allow",
            "Action": [
                "ec2:AssignIpv6Addresses",
                "ec2:DescribeInstances",
                "ec2:DescribeInstanceTypes",
                "ec2:DescribeNetworkInterfaces",
                "ec2:DescribeSubnets",
                "ec2:DescribeTags",
            ],
            "Resource": "*",
        },
        {"Effect": "Allow", "Action": "ec2:CreateTags", "Resource": format!("arn:{partition}:ec2:*:*:network-interface/*")},
    ]});
    same_policy(role.inline_policies.get(IPV6_CNI_POLICY)?, &policy).then_some(policy)
}

/// IAM may hand a policy back with its lists reordered, or a list of one as that one.
pub(super) fn same_policy(a: &Value, b: &Value) -> bool {
    normal_form(a) == normal_form(b)
}

fn normal_form(value: &Value) -> Value {
    match value {
        Value::Array(items) if items.len() == 1 => items.first().map(normal_form).unwrap_or_default(),
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(normal_form).collect();
            items.iter_mut().for_each(Value::sort_all_objects);
            items.sort_by_cached_key(Value::to_string);
            Value::Array(items)
        }
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, field)| *key != "Sid" || field.as_str() != Some(""))
            .map(|(key, field)| (key.clone(), normal_form(field)))
            .collect(),
        scalar => scalar.clone(),
    }
}
