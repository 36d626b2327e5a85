"""The AWS half of the sandbox, put together."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from sandbox.aws.asg import engine
from sandbox.aws.basics import DEFAULT_ACCOUNT, DEFAULT_REGION, AwsError, partition_of
from sandbox.aws.control import Control
from sandbox.aws.door import Door
from sandbox.aws.iam.identities import OPERATOR
from sandbox.aws.reports import Reports
from sandbox.aws.seed import Seeded, seed_cluster
from sandbox.aws.wire.sigv4 import signature_of
from sandbox.aws.world import Region, World
from sandbox.holds import Holds
from sandbox.ports import Keys, Kubernetes, Options, Principal, ScalingGroup, TokenError
from sandbox.server import Request, Server

OPERATOR_POLICY = "deploy/iam/operator-policy.json"


class Aws:
    def __init__(self, server: Server, kubernetes: Kubernetes, options: Options) -> None:
        self._options = options
        self.world = World(kubernetes, options.repository / OPERATOR_POLICY)
        self.holds = Holds()
        self.holds.serve(server)
        self._door = Door(self.world, self.holds)
        server.route_signed(self._door)
        Control(self.world, self._door, options).register(server)
        Reports(self.world).register(server)

    def start(self) -> Seeded:
        """Creates the cluster `demo`, which turns ACTIVE once its control plane is up."""
        options = self._options
        self.world.clock.start()
        with self.world.lock:
            region = self.world.region(DEFAULT_ACCOUNT, DEFAULT_REGION)
            return seed_cluster(region, "demo", options.eks_version, options.auth_mode, options.ip_family)

    def stop(self) -> None:
        self.world.clock.stop()
        for fault in self._door.faults:
            fault.removed.set()

    @property
    def admin_keys(self) -> Keys:
        return self.world.identities.admin.keys

    @property
    def operator_keys(self) -> Keys:
        return self.world.identities.operator.keys

    def scaling_groups(self, cluster_arn: str) -> list[ScalingGroup]:
        with self.world.lock:
            return [
                ScalingGroup(
                    name, dict(group.tags), group.desired, group.max, tuple(m.instance.id for m in group.staying)
                )
                for name, group in self._region_of(cluster_arn).groups.items()
            ]

    def grow(self, cluster_arn: str, group: ScalingGroup) -> None:
        with self.world.lock:
            region = self._region_of(cluster_arn)
            live = region.groups.get(group.name)
            if live and live.min <= group.desired + 1 <= live.max:
                engine.resize(region, live, live.min, live.max, group.desired + 1, "cluster-autoscaler")

    def _region_of(self, arn: str) -> Region:
        _, _, _, region, account, _ = arn.split(":")
        return self.world.region(account, region)

    def caller_of(self, presigned_url: str, headers: Mapping[str, str]) -> Principal:
        try:
            url = urlsplit(presigned_url)
            lowered = {"host": url.netloc} | {name.lower(): value for name, value in headers.items()}
            request = Request("GET", url.path, url.query, lowered, b"")
            signature = signature_of(request)
            identity = self.world.identities.authenticate(request, signature, check_age=False)
        except (ValueError, AwsError) as error:
            raise TokenError(str(error)) from error
        if signature.service != "sts":
            raise TokenError(f"the request is signed for {signature.service}, not for sts")
        return Principal(
            identity.principal_arn(partition_of(signature.region)),
            identity.unique_id,
            identity.session.name if identity.session else "",
            is_operator=identity.user == OPERATOR,
            is_admin=identity.is_admin,
        )
