import math

import pytest

from sandbox.kube import pod_status
from sandbox.kube.pod_status import State
from sandbox.ports import Image

SOUND = Image("ami-1", "AL2023", "1.34.1")
BAD = Image("ami-2", "AL2023", "1.34.1", breaks_pods=True)
READY = State("Running", ready=True)


def pod(policy="Always", owner="ReplicaSet", **seconds):
    annotations = {f"sandbox.drover.dev/{name}-seconds": str(value) for name, value in {"start": 1, **seconds}.items()}
    metadata = {"name": "app", "annotations": annotations, "ownerReferences": [{"kind": owner}]}
    spec = {"restartPolicy": policy, "containers": [{"name": "app", "image": "app"}]}
    return {"metadata": metadata, "spec": spec, "status": {}}


@pytest.mark.parametrize(
    ("subject", "image", "age", "state", "lasts"),
    [
        (pod(start=5), SOUND, 2, State("Pending"), 3),
        (pod(), SOUND, 1, READY, math.inf),
        (pod(), None, 1, READY, math.inf),
        (pod(run=4), SOUND, 9, READY, math.inf),
        (pod("Never", run=4), SOUND, 2, READY, 3),
        (pod("Never", run=4), SOUND, 5, State("Succeeded"), math.inf),
        (pod(), BAD, 1, State("Running"), 1),
        (pod(), BAD, 5, State("Running", restarts=2), 3),
        (pod(), BAD, 512, State("Running", restarts=9), 300),
        (pod("Never"), BAD, 1, State("Failed"), math.inf),
        (pod(owner="DaemonSet"), BAD, 1, READY, math.inf),
    ],
)
def test_the_state_follows_from_the_pod_the_image_and_the_time(subject, image, age, state, lasts):
    assert pod_status.state_at(subject, image, age) == (state, lasts)
    assert pod_status.reported({"status": pod_status.status_of(subject, state, "100.64.0.1", "now")}) == state


def test_a_job_that_is_stopped_has_failed_and_a_server_has_not():
    assert [pod_status.stopped(pod(policy)).phase for policy in ("Never", "Always")] == ["Failed", "Succeeded"]


def test_a_mistyped_setting_is_not_taken_for_the_default():
    with pytest.raises(ValueError, match="start-seconds of app"):
        pod_status.state_at(pod(start="5s"), SOUND, 0)
