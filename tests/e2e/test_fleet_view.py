"""`drover status`, and the binary as a plugin of kubectl."""

import json
import os
import pty
import re
import shutil
import subprocess

from harness import drover, kubectl, size, wait_for


def on_terminal(*arguments, **env):
    ours, theirs = pty.openpty()
    try:
        subprocess.run(["drover", *arguments], stdout=theirs, env={**os.environ, "TERM": "xterm", **env}, check=True)
        return os.read(ours, 65536).decode()
    finally:
        os.close(ours)
        os.close(theirs)


def test_status_shows_each_group_and_why_it_is_not_ready(scene):
    web, bad = scene.group("NodeGroup", "web"), scene.group("NodeGroup", "bad", labels={"team": "two words"})
    web.wait_ready()
    message, here = bad.wait_reason("InvalidSpec"), ("status", "-n", scene.namespace)

    text = drover(*here).stdout
    assert re.search(rf"^{web.name} +NodeGroup +default +Ready +1/1 +1\.\d+ +-$", text, re.M)
    assert f"{bad}: {message}\n" in text
    assert text.endswith("1 of 2 groups Ready; 1 stalled: see `drover doctor`\n")
    assert re.search(rf"^{scene.namespace} +{web.name} ", drover("status", "-A").stdout, re.M)
    assert "No groups in namespace" in drover("status", "-n", scene.name("empty")).stdout
    assert "nowhere" in drover("status", "--context", "nowhere", code=1).stderr

    fleet = json.loads(drover(*here, "-o", "json").stdout)
    assert [(each["name"], each["ready"]) for each in fleet["clusters"]] == [("default", True)]
    assert [(each["name"], each["stalled"]) for each in fleet["groups"]] == [(bad.name, True), (web.name, False)]
    assert fleet["groups"][1]["nodes"] == {"desired": 1, "ready": 1, "upToDate": 1}

    assert "\x1b[31m" in on_terminal(*here, NO_COLOR="")
    assert "\x1b" not in on_terminal(*here, NO_COLOR="1") + text


def test_watch_follows_a_rollout(scene, tmp_path):
    group = scene.group("SelfManagedNodeGroup", scaling=size(2))
    group.wait_ready()
    app = scene.workload(group, replicas=2, min_available=2)
    screen = tmp_path / "screen"

    def shows(pattern):
        wait_for(pattern, lambda: re.search(pattern, screen.read_text(), re.DOTALL), explain=screen.read_text)

    command = ["drover", "status", "-w", "-n", scene.namespace]
    with screen.open("w") as out, subprocess.Popen(command, stdout=out) as watch:
        try:
            shows("1 of 1 groups Ready")
            group.patch(instanceTypes=["m5.xlarge"])
            shows(r"\[######------\] 1/2")
            app.set_budget(0)
            shows(r"\] 1/2.* Ready +2/2 +\S+ +-\n")
        finally:
            watch.kill()


def test_kubectl_runs_it_as_a_plugin(scene, tmp_path):
    (tmp_path / "kubectl-drover").symlink_to(shutil.which("drover"))
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}

    assert "Usage: kubectl drover status [" in kubectl("drover", "status", "--help", env=env).stdout
    assert "Usage: drover status [" in drover("status", "--help").stdout
    assert (
        f"No groups in namespace {scene.namespace}"
        in kubectl("drover", "status", "-n", scene.namespace, env=env).stdout
    )
