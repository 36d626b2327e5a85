"""Amazon Linux 2: cloud-init runs the scripts, one of which calls bootstrap.sh (BOOT-1, BOOT-2)."""

from sandbox.kube.userdata import cloud_init, kubelet, shell
from sandbox.kube.userdata.join import BootError, Join, dns_address

# Each option can also come from the variable of the same name, as in KUBELET_EXTRA_ARGS.
OPTIONS = (
    *("apiserver-endpoint", "b64-cluster-ca", "kubelet-extra-args", "dns-cluster-ip", "ip-family", "use-max-pods"),
    *("service-ipv4-cidr", "service-ipv6-cidr", "local-disks", "containerd-config-file", "container-runtime"),
    *("aws-api-retry-attempts", "cluster-id", "docker-config-json", "enable-docker-bridge", "enable-local-outpost"),
    *("mount-bpf-fs", "pause-container-account", "pause-container-version"),
)
CHOICES = {
    "ip-family": ("ipv4", "ipv6"),
    "container-runtime": ("containerd",),
    "local-disks": ("mount", "raid0", "raid10"),
}


def parse(user_data: bytes) -> Join:
    calls = shell.run(cloud_init.scripts(cloud_init.parts(user_data)))
    calls = [call for call in calls if call.program == shell.BOOTSTRAP]
    if len(calls) != 1:
        raise BootError(f"its user data calls bootstrap.sh {len(calls)} times, not once")
    name, options = _read_call(calls[0])
    ipv6 = options.get("ip-family") == "ipv6"
    cidr = options.get("service-ipv6-cidr" if ipv6 else "service-ipv4-cidr")
    asks_eks = not {"apiserver-endpoint", "b64-cluster-ca"} <= options.keys()
    dns = options.get("dns-cluster-ip") or (cidr and dns_address(cidr))
    if ipv6 and not dns and not asks_eks:
        raise BootError("bootstrap.sh exits: IPv6 needs --service-ipv6-cidr or --dns-cluster-ip (BOOT-2)")
    join = Join(
        cluster_name=name,
        endpoint=None if asks_eks else options["apiserver-endpoint"],
        certificate_authority=None if asks_eks else options["b64-cluster-ca"],
        service_cidr=cidr,
        dns=tuple(dns.split(",")) if dns else (),
        guesses_dns=not asks_eks,
        ip_family="ipv6" if ipv6 else None if asks_eks and "ip-family" not in options else "ipv4",
        settings=options,
        environment=calls[0].environment,
    )
    arguments = options.get("kubelet-extra-args", "")
    if "'" in arguments:
        raise BootError("systemd drops the kubelet's arguments: bootstrap.sh wraps them in apostrophes")
    return kubelet.start(join, kubelet.split(arguments))


def _read_call(call: shell.Call) -> tuple[str, dict[str, str]]:
    options = {option: call.environment.get(option.upper().replace("-", "_"), "") for option in OPTIONS}
    positional, rest = [], list(call.args)
    while rest:
        argument = rest.pop(0)
        if not argument.startswith("--") or argument[2:] not in OPTIONS:
            positional.append(argument)
        elif rest:
            options[argument[2:]] = rest.pop(0)
        else:
            raise BootError(f"bootstrap.sh exits: {argument} has no value")
    if not positional:
        raise BootError("bootstrap.sh exits: it is given no cluster name")
    for option, choices in CHOICES.items():
        if options[option] not in ("", *choices):
            raise BootError(f"bootstrap.sh exits: --{option} is {options[option]!r}")
    return positional[0], {option: value for option, value in options.items() if value}
