use serde_json::{Value, json};

use super::{ClusterArn, Needs, RolePolicy, policies};
use crate::api::{GroupObject, Kind, TargetCluster};
use crate::resolve;

const ROLE: &str = "arn:aws:iam::444455556666:role/capacity-operator";

fn cluster(name: &str, spec: Value) -> TargetCluster {
    TargetCluster::new(name, serde_json::from_value(spec).unwrap())
}

fn needs(cluster: &TargetCluster, groups: &[(Kind, Value)]) -> Needs {
    let arn = ClusterArn::of(cluster, None);
    let mut needs = Needs::of_cluster(&arn);
    for (kind, spec) in groups {
        let metadata = serde_json::from_value(json!({"name": "web", "namespace": "team"})).unwrap();
        let object = GroupObject::new(*kind, metadata, serde_json::from_value(spec.clone()).unwrap());
        let group = resolve::resolve(&object, Some(cluster)).unwrap();
        needs.add_group((cluster, &arn), (&group, &resolve::policy(&object, Some(cluster))), None);
    }
    needs
}

fn policy(kind: Kind, spec: Value) -> String {
    let east = cluster("east", json!({"region": "us-east-1", "accountID": "444455556666"}));
    policies(&[(&east, needs(&east, &[(kind, spec)]))], false).remove(0).policy.to_string()
}

#[test]
fn a_right_is_printed_only_for_a_spec_that_needs_it() {
    let own_role = "arn:aws:iam::444455556666:role/nodes";
    let plain = policy(Kind::NodeGroup, json!({}));
    for (spec, text) in [
        (json!({"iam": {"roleARN": own_role}}), own_role),
        (
            json!({"iam": {"additionalPolicies": ["arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"]}}),
            "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess",
        ),
        (
            json!({"iam": {"inlinePolicy": {"Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}]}}}),
            "iam:PutRolePolicy",
        ),
        (json!({"iam": {"permissionsBoundary": "arn:aws:iam::444455556666:policy/cap"}}), "PermissionsBoundary"),
        (json!({"adopt": {"name": "old"}}), "arn:aws:eks:us-east-1:444455556666:nodegroup/east/old/*"),
        (json!({"launchTemplate": {"source": "EKS"}, "tags": {"team": "a"}}), "TagVolumes"),
    ] {
        assert!(policy(Kind::NodeGroup, spec).contains(text) && !plain.contains(text), "{text}");
    }
    for absent in
        ["CreateFargateProfile", "CreateAutoScalingGroup", "*InstanceProfile", "DescribeRegions", "Deny", "null"]
    {
        assert!(!plain.contains(absent), "{absent}");
    }
    assert!(!policy(Kind::NodeGroup, json!({"iam": {"roleARN": own_role}})).contains("iam:CreateRole"));
    assert!(!policy(Kind::FargateProfile, json!({"selectors": [{"namespace": "jobs"}]})).contains("ec2:RunInstances"));
}

fn actions(entry: &RolePolicy) -> Vec<String> {
    let statements = entry.policy["Statement"].as_array().unwrap().iter();
    statements.flat_map(|it| serde_json::from_value::<Vec<String>>(it["Action"].clone()).unwrap()).collect()
}

#[test]
fn a_reader_and_an_operator_that_only_observes_can_write_nothing() {
    let east = cluster("east", json!({}));
    let observed = policies(&[(&east, needs(&east, &[(Kind::NodeGroup, json!({"mode": "Observe"}))]))], false);
    let read = policies(&[(&east, needs(&east, &[(Kind::SelfManagedNodeGroup, json!({}))]))], true);
    for action in [&observed[0], &read[0]].into_iter().flat_map(actions) {
        assert!([":Describe", ":List", ":Get", ":Simulate"].iter().any(|verb| action.contains(verb)), "{action}");
    }
}

#[test]
fn each_role_gets_its_own_clusters_and_the_first_may_assume_the_others() {
    let clusters = [
        cluster("east", json!({"region": "us-east-1", "assumeRole": {"arn": ROLE}})),
        cluster("west", json!({"region": "us-west-2", "assumeRole": {"arn": ROLE}})),
        cluster("home", json!({"region": "us-east-1", "accountID": "123456789012"})),
    ];
    let all: Vec<_> = clusters.iter().map(|it| (it, needs(it, &[(Kind::NodeGroup, json!({}))]))).collect();
    let [away, home] = &policies(&all, false)[..] else { panic!("there are two roles") };
    assert_eq!((away.role.as_str(), away.account.as_deref(), away.clusters.len()), (ROLE, Some("444455556666"), 2));
    assert_eq!((home.role.as_str(), home.account.as_deref()), ("operator", Some("123456789012")));
    let (away, home) = (away.policy.to_string(), home.policy.to_string());
    assert!(away.contains("arn:aws:eks:us-west-2:444455556666:cluster/west") && !away.contains("cluster/home"));
    assert!(home.contains(ROLE) && !home.contains("cluster/east") && !away.contains("sts:AssumeRole"));
}
