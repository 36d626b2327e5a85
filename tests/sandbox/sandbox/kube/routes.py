"""The routes with which a test watches and disturbs the Kubernetes half."""

import dataclasses
from datetime import datetime

from sandbox.holds import Holds
from sandbox.kube.addons import load_balancer
from sandbox.kube.client import Object
from sandbox.kube.control_plane import ControlPlane
from sandbox.kube.fleet import Fleet
from sandbox.kube.management import Management
from sandbox.kube.target import Target
from sandbox.kube.write_hook import WriteHook
from sandbox.operator_process import Operator
from sandbox.server import HttpError, Request, Response, Server


def serve(server: Server, management: Management, fleet: Fleet, operator: Operator, holds: Holds) -> None:
    hooks: dict[str, WriteHook] = {}

    def target(request: Request) -> Target:
        name = request.params["name"]
        found = fleet.named(name)
        if not found:
            raise HttpError(404, f"there is no cluster {name}")
        if len(found) > 1:
            raise HttpError(409, f"several clusters are named {name}: give the ARN, percent-encoded")
        found[0].wait_until_up()
        return found[0]

    def planes() -> list[tuple[str, ControlPlane]]:
        return [("management", management.plane), *((each.view.cluster.name, each.plane) for each in fleet.targets())]

    def kube_writes(request: Request) -> list[Object]:
        since = float(request.query.get("since", "0"))
        found = [
            {"cluster": name, **each}
            for name, plane in planes()
            for each in plane.audit_log.operator_requests()
            if datetime.fromisoformat(each["time"]).timestamp() >= since
        ]
        return sorted(found, key=lambda each: each["time"])

    def forget_kube_writes(_: Request) -> None:
        for _name, plane in planes():
            plane.audit_log.forget()

    def timeline(request: Request) -> list[Object]:
        after = request.query.get("after", "0")
        if not after.isdecimal():
            raise HttpError(400, "after must be the seq of an event")
        return fleet.timeline.after(int(after))

    def kube_reads(_: Request) -> Object:
        return {name: plane.audit_log.operator_reads() for name, plane in planes()}

    def traffic(request: Request) -> Object:
        balancers = (each for cluster in fleet.targets() for each in cluster.addons.load_balancers.balancers())
        return load_balancer.traffic([each for each in balancers if request.query.get("match", "") in each.namespace])

    def machines(_: Request) -> Object:
        return {each: dataclasses.asdict(fleet.node_state(each)) for each in fleet.instance_ids()}

    def hang(request: Request) -> None:
        if request.params["id"] not in fleet.instance_ids():
            raise HttpError(404, f"there is no running instance {request.params['id']}")
        fleet.hang(request.params["id"])

    def kubeconfig(request: Request) -> Response:
        return Response(200, target(request).plane.admin_kubeconfig.read_bytes(), {"Content-Type": "application/json"})

    def set_standing_access(request: Request) -> None:
        target(request).standing_access = request.method == "POST"

    def wipe(_: Request) -> None:
        was_running = operator.kill()
        management.wipe()
        if was_running:
            operator.start_as_before()

    def hold_writes(_: Request) -> None:
        holds.reset(active=True)
        for _name, plane in planes():
            if plane.name not in hooks and plane.client.answers("/version"):
                hooks[plane.name] = WriteHook(plane, holds)

    def stop_holding(_: Request) -> None:
        holds.reset(active=False)
        while hooks:
            hooks.popitem()[1].remove()

    server.route("POST", "/holds", hold_writes)
    server.route("DELETE", "/holds", stop_holding)
    server.route("GET", "/kube-writes", kube_writes)
    server.route("DELETE", "/kube-writes", forget_kube_writes)
    server.route("GET", "/kube-reads", kube_reads)
    server.route("GET", "/traffic", traffic)
    server.route("GET", "/timeline", timeline)
    server.route("GET", "/machines", machines)
    server.route("POST", "/instances/{id}/hang", hang)
    server.route("GET", "/clusters/{name}/kubeconfig", kubeconfig)
    server.route("POST", "/clusters/{name}/apiserver/stop", lambda request: target(request).plane.stop_api_server())
    server.route("POST", "/clusters/{name}/apiserver/start", lambda request: target(request).plane.start_api_server())
    server.route("POST", "/clusters/{name}/operator-access", set_standing_access)
    server.route("DELETE", "/clusters/{name}/operator-access", set_standing_access)
    server.route("POST", "/management/apiserver/stop", lambda _: management.plane.stop_api_server())
    server.route("POST", "/management/apiserver/start", lambda _: management.plane.start_api_server())
    server.route("POST", "/management/wipe", wipe)
