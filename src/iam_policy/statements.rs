//! Picks the shipped statements that some groups need, and keeps each to their clusters.
//!
//! The shipped policy's denials become conditions here, so every statement allows something that is needed.

use std::collections::BTreeSet;

use super::needs::{ClusterArn, Need, Needs};
use super::statement::Statement;
use crate::api::Kind;
use crate::model::tags;

pub fn assume(roles: &BTreeSet<String>) -> Statement {
    Statement::shipped("AssumeOperatorRoles").named("AssumeRoles").on(roles.clone())
}

pub fn for_reader(needs: &Needs) -> Vec<Statement> {
    // `doctor` asks IAM whether the operator may pass a role.
    reads(needs, |read| read.with_action("iam:SimulatePrincipalPolicy"), true)
}

pub fn for_operator(needs: &Needs) -> Vec<Statement> {
    let mut statements = reads(needs, |read| read, needs.has(Need::ReadImages));
    if !needs.managed_clusters.is_empty() {
        statements.extend([groups(needs), instances(needs), access_entries(needs), roles(needs)].concat());
    }
    statements
}

fn reads(needs: &Needs, widen: fn(Statement) -> Statement, reads_images: bool) -> Vec<Statement> {
    if needs.clusters.is_empty() {
        return Vec::new();
    }
    let (read, is_eks) = (Statement::shipped("Read"), |action: &str| action.starts_with("eks:"));
    let is_needed = |action: &str| action != "ec2:DescribeRegions" || needs.has(Need::MakeInstanceProfiles);
    let in_clusters = needs.clusters.iter().flat_map(|arn| {
        let parts = ["access-entry", "fargateprofile", "nodegroup"].map(|kind| in_cluster(arn, kind));
        parts.into_iter().chain([cluster(arn)])
    });
    let mut statements = vec![
        widen(read.clone().keep_actions(|action| !is_eks(action) && is_needed(action))),
        read.named("ReadClusters").keep_actions(is_eks).on(in_clusters),
        Statement::shipped("ReadInlinePoliciesOfDroverRoles"),
    ];
    if reads_images {
        let images = Statement::shipped("ReadPublishedImages");
        let parameters = images.resources().into_iter().chain(needs.image_parameters.clone());
        statements.push(images.on(parameters));
    }
    statements
}

fn cluster(arn: &ClusterArn) -> String {
    arn.beside("eks", &format!("cluster/{}", arn.name))
}

fn in_cluster(arn: &ClusterArn, kind: &str) -> String {
    arn.beside("eks", &format!("{kind}/{}/*", arn.name))
}

fn each_cluster(needs: &Needs, text: impl Fn(&ClusterArn) -> String) -> BTreeSet<String> {
    needs.managed_clusters.iter().map(text).collect()
}

fn manages_nodes(needs: &Needs) -> bool {
    needs.has(Need::Manage(Kind::NodeGroup)) || needs.has(Need::Manage(Kind::SelfManagedNodeGroup))
}

/// Whether an action on groups and templates serves a kind that is managed.
fn serves_a_kind(needs: &Needs, action: &str) -> bool {
    let manages = |kind| needs.has(Need::Manage(kind));
    match action.split_once(':') {
        Some(("autoscaling", _)) => manages(Kind::SelfManagedNodeGroup),
        Some(("ec2", _)) => manages_nodes(needs),
        _ if action.contains("Nodegroup") => manages(Kind::NodeGroup),
        _ if action.contains("Fargate") => manages(Kind::FargateProfile),
        _ => manages(Kind::NodeGroup) || manages(Kind::FargateProfile) || needs.has(Need::MakeAccessEntries),
    }
}

fn groups(needs: &Needs) -> Vec<Statement> {
    let of_kinds = |sid: &str, tag: &str| {
        let statement = Statement::shipped(sid).keep_actions(|action| serves_a_kind(needs, action));
        let statement =
            statement.when("StringLike", &format!("aws:{tag}/{}", tags::CLUSTER), each_cluster(needs, cluster));
        if !needs.has(Need::Manage(Kind::SelfManagedNodeGroup)) {
            return statement;
        }
        // A new version of a template would reach a group on `$Latest` or `$Default` with no check of its role.
        statement.when("BoolIfExists", "autoscaling:LaunchTemplateVersionSpecified", "true").when(
            "Null",
            "autoscaling:LaunchConfigurationName",
            "true",
        )
    };
    let places = needs.managed_clusters.iter().flat_map(|arn| {
        [arn.beside("autoscaling", "autoScalingGroup:*"), arn.beside("ec2", "launch-template/*"), cluster(arn)]
    });
    let mut statements =
        vec![of_kinds("CreateWithAnOwner", "RequestTag").on(places), of_kinds("ChangeWhatHasAnOwner", "ResourceTag")];
    if needs.has(Need::Manage(Kind::NodeGroup)) {
        let names = each_cluster(needs, |arn| arn.name.clone());
        let behind_managed_groups = ["ChangeManagedGroups", "TagManagedGroups"].map(Statement::shipped);
        statements.extend(
            behind_managed_groups.map(|it| it.when("StringEquals", "aws:ResourceTag/eks:cluster-name", &names)),
        );
    }
    if !needs.adopted_groups.is_empty() {
        statements.push(Statement::shipped("AdoptGroups").on(needs.adopted_groups.clone()));
    }
    let linked = [
        ("autoscaling.amazonaws.com", manages_nodes(needs)),
        ("eks-fargate.amazonaws.com", needs.has(Need::Manage(Kind::FargateProfile))),
        ("eks-nodegroup.amazonaws.com", needs.has(Need::Manage(Kind::NodeGroup))),
    ];
    let services: Vec<_> = linked.into_iter().filter(|(_, is_used)| *is_used).map(|(service, _)| service).collect();
    statements.push(Statement::shipped("CreateServiceLinkedRoles").when(
        "StringEquals",
        "iam:AWSServiceName",
        services,
    ));
    statements
}

fn instances(needs: &Needs) -> Vec<Statement> {
    let mut statements = Vec::new();
    if manages_nodes(needs) {
        let regions = each_cluster(needs, |arn| arn.region.clone());
        let launches = ["Launch", "TagAtCreation"].map(Statement::shipped);
        statements.extend(launches.map(|statement| statement.when("StringLike", "aws:RequestedRegion", &regions)));
    }
    if needs.has(Need::TagOthersInstances) {
        statements.push(Statement::shipped("TagNodes").on(each_cluster(needs, |arn| arn.beside("ec2", "instance/*"))));
        statements.push(Statement::shipped("TagVolumes").on(each_cluster(needs, |arn| arn.beside("ec2", "volume/*"))));
    }
    statements
}

fn access_entries(needs: &Needs) -> Vec<Statement> {
    if !needs.has(Need::MakeAccessEntries) {
        return Vec::new();
    }
    vec![
        Statement::shipped("CreateNodeEntries").on(each_cluster(needs, cluster)),
        Statement::shipped("ChangeNodeEntries").on(each_cluster(needs, |arn| in_cluster(arn, "access-entry"))),
    ]
}

fn roles(needs: &Needs) -> Vec<Statement> {
    let (clusters, role_names) = (each_cluster(needs, cluster), Statement::shipped("AttachListedPolicies").resources());
    // An operator whose own role is named like a node's could otherwise give itself any right.
    let of_clusters = |statement: Statement| {
        statement
            .when("StringLikeIfExists", &format!("aws:RequestTag/{}", tags::CLUSTER), &clusters)
            .when("StringLikeIfExists", &format!("aws:ResourceTag/{}", tags::CLUSTER), &clusters)
            .when("ArnNotLike", "aws:PrincipalArn", &role_names)
    };
    let is_needed = |action: &str| match action {
        "iam:*InstanceProfile" => needs.has(Need::MakeInstanceProfiles),
        "iam:*RolePermissionsBoundary" => needs.has(Need::SetBoundaries),
        "iam:GetRolePolicy" | "iam:ListRolePolicies" => false,
        _ => needs.has(Need::MakeRoles),
    };
    let mut statements = Vec::new();
    if needs.has(Need::MakeRoles) || needs.has(Need::MakeInstanceProfiles) {
        statements.push(of_clusters(Statement::shipped("ManageDroverRoles").keep_actions(is_needed)));
    }
    if !needs.attached_policies.is_empty() {
        let attach =
            Statement::shipped("AttachListedPolicies").when("ArnLike", "iam:PolicyARN", &needs.attached_policies);
        statements.push(of_clusters(attach));
    }
    if needs.has(Need::WriteInlinePolicies) {
        statements.push(of_clusters(Statement::shipped("WriteAnyInlinePolicyOnDroverRoles")));
    }
    let pass = Statement::shipped("PassDroverRoles");
    let mut passed = needs.passed_roles.clone();
    passed.extend(pass.resources().into_iter().filter(|_| needs.has(Need::MakeRoles)));
    if !passed.is_empty() {
        statements.push(pass.named("PassRoles").on(passed));
    }
    statements
}
