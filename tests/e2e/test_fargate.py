"""Fargate profiles."""

from harness import labels_of, tags_of

PROFILE_LABEL = "eks.amazonaws.com/fargate-profile"


def test_selected_pods_run_on_fargate_in_private_subnets(scene):
    selectors = [{"namespace": scene.namespace, "labels": {"runs-on": "fargate"}}, {"namespace": scene.name("other")}]
    profile = scene.group("FargateProfile", selectors=selectors, tags={"team": "jobs"})
    status = profile.wait_ready()

    described = profile.describe()
    assert described["status"] == "ACTIVE"
    assert {each["namespace"]: each.get("labels", {}) for each in described["selectors"]} == {
        each["namespace"]: each.get("labels", {}) for each in selectors
    }
    assert set(described["subnets"]) == set(scene.cluster.subnets())
    assert (described["podExecutionRoleArn"], tags_of(described)["team"]) == (status["roleARN"], "jobs")
    [pod] = scene.workload(profile, replicas=1).pods()
    assert labels_of(pod)[PROFILE_LABEL] == status["awsName"]
    assert pod["spec"]["nodeName"].startswith("fargate-")

    profile.patch(tags={"team": None, "cost": "batch"})
    assert profile.wait_ready()["awsName"] == status["awsName"]
    assert {"cost", "team"} & tags_of(profile.describe()).keys() == {"cost"}


def test_a_public_subnet_stalls_the_profile_before_it_is_asked_for(scene):
    [public, *_] = scene.cluster.subnets("public")
    profile = scene.group("FargateProfile", subnetIDs=[public])

    assert public in profile.wait_reason("InvalidSpec")
    assert scene.writes() == []


def test_profiles_of_one_cluster_take_turns(scene):
    scene.borrow_cluster()
    profiles = [scene.group("FargateProfile", f"turn{number}") for number in range(3)]
    for profile in profiles:
        profile.wait_ready()
    for profile in profiles:
        profile.delete(wait=False)
    for profile in profiles:
        profile.wait_gone()

    turns = [each for each in scene.writes() if each["action"].endswith("FargateProfile")]
    assert [each["action"] for each in turns if each["error"] == "ResourceInUseException"] == []
    assert sum(not each["error"] for each in turns) == 6
