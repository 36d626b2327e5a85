"""Signatures, permissions, the call log, faults and pages."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import pytest
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import ConnectionClosedError

from sandbox.aws.basics import AwsError
from sandbox.aws.iam.identities import Identities
from sandbox.aws.iam.policy import allows
from sandbox.ports import TokenError

OPERATOR_ARN = "arn:aws:iam::123456789012:user/operator"


def deny(a, action, **statement):
    a.control(
        "POST", "/operator/policy", statements=[{"Effect": "Deny", "Action": action, "Resource": "*"} | statement]
    )


def test_wrong_keys_are_refused(a):
    assert "InvalidSignature" in a.refusal(a.client("eks", a.seeded | {"secretAccessKey": "wrong"}).list_clusters)
    assert "InvalidClientTokenId" in a.refusal(a.client("iam", a.seeded | {"accessKeyId": "unknown"}).list_roles)


def test_auth_15_a_presigned_url_proves_its_signer_for_one_cluster(a):
    keys, headers = a.aws.operator_keys, {"x-k8s-aws-id": "demo"}
    request = AWSRequest("GET", f"{a.url}/?Action=GetCallerIdentity&Version=2011-06-15", headers)
    SigV4QueryAuth(Credentials(keys.access_key_id, keys.secret_access_key), "sts", "us-east-1", 60).add_auth(request)
    caller = a.aws.caller_of(request.url, headers)
    assert (caller.arn, caller.is_operator, caller.is_admin) == (OPERATOR_ARN, True, False)
    with pytest.raises(TokenError):
        a.aws.caller_of(request.url, {"x-k8s-aws-id": "other"})


def test_only_the_operators_calls_are_logged(a):
    a.eks.list_clusters()
    a.operator("eks").describe_cluster(name="demo")
    a.refusal(a.operator("iam").delete_role, RoleName="none")
    assert [(c["service"], c["action"], c["write"], c["error"], c["params"]) for c in a.control("GET", "/calls")] == [
        ("eks", "DescribeCluster", False, None, {"name": "demo"}),
        ("iam", "DeleteRole", True, "NoSuchEntity", {"RoleName": "none"}),
    ]


def test_lists_come_in_small_pages(a):
    filters = [{"Name": "vpc-id", "Values": [a.seeded["vpcId"]]}]
    pages = a.operator("ec2").get_paginator("describe_subnets").paginate(Filters=filters, MaxResults=1000)
    assert [len(page["Subnets"]) for page in pages] == [3, 3]
    for _ in range(3):
        a.make_role(policies=())
    pages = list(a.operator("iam").get_paginator("list_roles").paginate())
    assert len(pages) > 1
    assert [role for page in pages for role in page["Roles"]] == a.iam.list_roles(MaxItems=1000)["Roles"]


def test_eks_31_and_asg_19_pages_can_have_their_real_sizes(a):
    template, tag = a.machine_template(), a.name()
    for _ in range(101):
        a.create_group(template=template, Tags=[{"Key": tag}])

    def sizes(**params):
        paginator = a.operator("autoscaling").get_paginator("describe_auto_scaling_groups")
        pages = paginator.paginate(Filters=[{"Name": "tag-key", "Values": [tag]}], **params)
        return [len(page["AutoScalingGroups"]) for page in pages]

    a.control("POST", "/paging", size="aws")
    assert (sizes(), sizes(MaxRecords=100)) == ([50, 50, 1], [100, 1])
    a.control("POST", "/paging", size=40)
    assert sizes() == [40, 40, 21]
    a.control("POST", "/paging", size=None)
    assert sizes(MaxRecords=100) == [3] * 33 + [2]
    with pytest.raises(HTTPError, match="400"):
        a.control("POST", "/paging", size=0)


def test_a_remembered_read_never_outlives_a_write(a):
    name = a.make_role(policies=()).rpartition("/")[2]
    role, profile = {"RoleName": name}, {"InstanceProfileName": name}

    def read():
        profiles = a.iam.list_instance_profiles_for_role(**role)["InstanceProfiles"]
        return len(a.iam.get_role(**role)["Role"].get("Tags", [])), [len(p.get("Tags", [])) for p in profiles]

    assert read() == (0, [])
    a.iam.tag_role(**role, Tags=[{"Key": "a", "Value": "b"}])
    a.iam.create_instance_profile(**profile)
    assert read() == (1, [])
    a.iam.add_role_to_instance_profile(**role, **profile)
    assert read() == (1, [0])
    a.iam.remove_role_from_instance_profile(**role, **profile)
    assert read() == (1, [])
    a.iam.delete_role(**role)
    assert "NoSuchEntity" in a.refusal(read)


def test_a_fault_strikes_only_what_it_matches_and_as_often_as_asked(a):
    eks = a.operator("eks")
    a.control("POST", "/faults", action="DescribeCluster", code="ServerException", match="demo", skip=1, count=1)
    eks.describe_cluster(name="demo")
    eks.describe_cluster(name=a.cluster)
    with pytest.raises(eks.exceptions.ServerException) as caught:
        eks.describe_cluster(name="demo")
    assert caught.value.response["ResponseMetadata"]["HTTPStatusCode"] == 500
    eks.describe_cluster(name="demo")


@pytest.mark.parametrize(("mode", "is_done"), [("lose-reply", True), ("hang-after", True), ("hang", False)])
def test_a_call_without_a_reply(a, mode, is_done):
    name, iam = a.name(), a.operator("iam")
    a.control("POST", "/faults", action="CreateRole", mode=mode)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(a.make_role, client=iam, RoleName=name)
        a.wait(lambda: a.control("GET", "/faults")[0]["hits"])
        assert bool(a.control("GET", f"/inventory?match={name}")["roles"]) == is_done
        a.control("DELETE", "/faults")
        assert isinstance(call.exception(), ConnectionClosedError)


def test_stale_reads(a):
    eks = a.operator("eks")
    a.control("POST", "/faults", action="DescribeCluster", mode="not-found")
    a.control("POST", "/faults", action="ListClusters", mode="empty-page")
    assert "ResourceNotFoundException" in a.refusal(eks.describe_cluster, name="demo")
    first, *rest = eks.get_paginator("list_clusters").paginate()
    assert first["clusters"] == []
    assert "demo" in [name for page in rest for name in page["clusters"]]


@pytest.mark.parametrize(
    ("service", "call", "code"),
    [
        ("eks", "list_clusters", "TooManyRequestsException"),
        ("ec2", "describe_volumes", "RequestLimitExceeded"),
        ("autoscaling", "describe_tags", "Throttling"),
        ("iam", "list_roles", "Throttling"),
    ],
)
def test_rate_2_to_4_each_service_throttles_in_its_own_words(a, service, call, code):
    a.control("POST", "/rate-limit", rate=0.001, burst=1)
    read = getattr(a.operator(service), call)
    read()
    assert f"({code})" in a.refusal(read)


def test_iam_7_a_new_role_or_profile_does_not_work_at_once(a):
    iam, name = a.operator("iam"), a.name()
    a.control("POST", "/timings", iam_propagation=600)
    assert "cannot be found" in a.refusal(a.create_nodegroup, nodeRole=a.make_role(client=iam))
    iam.create_instance_profile(InstanceProfileName=name)
    template = a.machine_template(IamInstanceProfile={"Name": name})
    assert "Invalid IAM Instance Profile name" in a.refusal(a.create_group, template=template)


def test_iam_9_a_trust_policy_is_url_encoded(a):
    bodies = []

    def keep(response_dict, **_):
        bodies.append(response_dict["body"])

    a.iam.meta.events.register("before-parse.iam.GetRole", keep)
    a.iam.get_role(RoleName="demo-node")
    a.iam.meta.events.unregister("before-parse.iam.GetRole", keep)
    assert b"<AssumeRolePolicyDocument>%7B%22" in bodies[0]


@pytest.mark.parametrize("action", ["ec2:RunInstances", "ec2:CreateTags", "iam:PassRole"])
def test_iam_10_launching_needs_more_than_the_call_itself(a, action):
    tags = [{"ResourceType": "volume", "Tags": [{"Key": "a", "Value": "b"}]}]
    deny(a, action)
    template = a.machine_template(TagSpecifications=tags)
    assert "not authorized to use launch template" in a.refusal(a.create_group, 0, a.operator("autoscaling"), template)
    source = {"id": a.template(TagSpecifications=tags)}
    assert "not authorized" in a.refusal(a.create_nodegroup, 0, a.operator("eks"), launchTemplate=source)


@pytest.mark.parametrize(
    "action", ["iam:GetRole", "iam:ListAttachedRolePolicies", "ec2:DescribeSubnets", "eks:TagResource"]
)
def test_iam_11_eks_reads_as_the_caller(a, action):
    deny(a, action)
    assert action in a.refusal(a.create_nodegroup, 0, a.operator("eks"), tags={"a": "b"})


def test_iam_12_first_use_makes_a_service_linked_role(new_account):
    a = new_account(account="333333333333")
    policy = {"Statement": {"Effect": "Allow", "NotAction": "iam:CreateServiceLinkedRole", "Resource": "*"}}
    client = a.client(
        "autoscaling", a.control("POST", "/principals", name="unlinked", policy=policy, account="333333333333")
    )
    assert "iam:CreateServiceLinkedRole" in a.refusal(a.create_group, 0, client)
    a.create_group()
    a.create_group(0, client)
    assert [call["error"] for call in a.control("GET", "/calls?principal=unlinked")] == ["AccessDenied", None]


def test_auth_13_a_node_entry_needs_pass_role(a):
    deny(a, "iam:PassRole")
    create = a.operator("eks").create_access_entry
    assert "iam:PassRole" in a.refusal(create, clusterName=a.cluster, principalArn=a.make_role(), type="EC2_LINUX")


def test_conditions_see_the_policy_and_the_resources_tags(a):
    deny(a, "iam:AttachRolePolicy", Condition={"ArnNotLike": {"iam:PolicyARN": "arn:*:iam::aws:policy/AmazonEKS*"}})
    deny(a, "autoscaling:Delete*", Condition={"Null": {"aws:ResourceTag/owner": "true"}})
    iam, asg, role = a.operator("iam"), a.operator("autoscaling"), a.make_role().rpartition("/")[2]
    iam.attach_role_policy(RoleName=role, PolicyArn="arn:aws:iam::aws:policy/AmazonEKS_CNI_Policy")
    too_much = "arn:aws:iam::aws:policy/AdministratorAccess"
    assert "AccessDenied" in a.refusal(iam.attach_role_policy, RoleName=role, PolicyArn=too_much)
    asg.delete_auto_scaling_group(AutoScalingGroupName=a.create_group(Tags=[{"Key": "owner", "Value": "me"}]))
    assert "AccessDenied" in a.refusal(asg.delete_auto_scaling_group, AutoScalingGroupName=a.create_group())


def test_an_assumed_role_needs_trust_and_has_its_own_account_and_policies(a, new_account):
    other, sts = new_account(account="444444444444"), a.operator("sts")
    role = other.make_role({"AWS": OPERATOR_ARN}, {"StringEquals": {"sts:ExternalId": "secret"}}, policies=())
    policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "eks:List*", "Resource": "*"}]}
    other.iam.put_role_policy(RoleName=role.rpartition("/")[2], PolicyName="p", PolicyDocument=json.dumps(policy))
    for arn, external_id in ((role, "wrong"), (role + "x", "secret"), (other.role, "secret")):
        assert "AccessDenied" in a.refusal(sts.assume_role, RoleArn=arn, RoleSessionName="me", ExternalId=external_id)
    given = sts.assume_role(RoleArn=role, RoleSessionName="me", ExternalId="secret")["Credentials"]
    keys = {"accessKeyId": given["AccessKeyId"], "secretAccessKey": given["SecretAccessKey"]}
    assert "UnrecognizedClient" in a.refusal(a.client("eks", keys).list_clusters)
    eks = a.client("eks", keys | {"token": given["SessionToken"]})
    assert eks.list_clusters()["clusters"] == [other.cluster]
    assert "AccessDeniedException" in a.refusal(eks.describe_cluster, name=other.cluster)
    assert a.control("GET", "/calls")[-1]["account"] == "444444444444"


def test_a_missing_operator_policy_is_named(tmp_path):
    with pytest.raises(AwsError, match="policy is missing"):
        Identities(tmp_path / "none.json").operator_statements("aws")


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ([], False),
        ([{"Action": "S:d?", "Resource": "arn:aws:s:*:*:team/*"}], True),
        ([{"Action": ["s:Other"], "Resource": "*"}], False),
        ([{"Action": "*", "Resource": "arn:aws:s:*:*:TEAM/*"}], False),
        ([{"NotAction": "s:Do", "Resource": "*"}], False),
        ([{"NotAction": ["s:Other"], "NotResource": "arn:aws:s:::other"}], True),
        ([{"Action": "*", "NotResource": "arn:aws:s:::team/*"}], False),
        ([{"Action": "*", "Resource": "arn:aws:s:::${k}/thing"}], True),
        ([{"Action": "*", "Resource": "*"}, {"Effect": "Deny", "Action": "s:Do", "Resource": "*"}], False),
    ],
)
def test_actions_resources_and_denials(statements, expected):
    statements = [{"Effect": "Allow"} | statement for statement in statements]
    assert allows(statements, "s:Do", "arn:aws:s:::team/thing", {"k": "team"}) == expected


@pytest.mark.parametrize(
    ("operator", "context", "expected"),
    [
        ("StringEquals", {"K": "a"}, True),
        ("StringEquals", {}, False),
        ("StringEqualsIfExists", {}, True),
        ("StringEqualsIfExists", {"k": "c"}, False),
        ("StringNotEquals", {}, True),
        ("StringNotEquals", {"k": "a"}, False),
        ("StringLike", {"k": "bee"}, True),
        ("ForAllValues:StringLike", {"k": ["a", "c"]}, False),
        ("ForAllValues:StringLike", {}, True),
        ("ForAnyValue:StringLike", {"k": ["a", "c"]}, True),
        ("ForAnyValue:StringNotLike", {}, False),
    ],
)
def test_condition_operators(operator, context, expected):
    statement = {"Effect": "Allow", "Action": "s:*", "Resource": "*", "Condition": {operator: {"k": ["a", "b*"]}}}
    assert allows([statement], "s:Do", "arn:aws:s:::thing", context) == expected
