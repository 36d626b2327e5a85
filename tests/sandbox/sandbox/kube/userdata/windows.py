"""Windows: the `<powershell>` block calls Start-EKSBootstrap.ps1 (BOOT-13)."""

import re

from sandbox.kube.userdata import kubelet, powershell
from sandbox.kube.userdata.join import BootError, Join, dns_address

SCRIPT = r"c:\program files\amazon\eks\start-eksbootstrap.ps1"
PARAMETERS = (
    *("EKSClusterName", "APIServerEndpoint", "Base64ClusterCA", "KubeletExtraArgs", "KubeProxyExtraArgs"),
    *("DNSClusterIP", "ServiceCIDR", "ExcludedSnatCIDRs", "ContainerRuntime"),
)


def parse(user_data: bytes) -> Join:
    blocks = re.findall(r"<powershell>(.*?)</powershell>", user_data.decode(errors="replace"), re.DOTALL)
    if len(blocks) != 1:
        raise BootError(f"its user data has {len(blocks)} <powershell> blocks, not one")
    powershell.check_syntax(blocks[0])
    variables = {"env:programfiles": r"C:\Program Files"}
    calls = [
        (words[1:], variables.get("env:service_ipv4_cidr"))
        for words in powershell.commands(blocks[0], variables)
        if words[0].text.lower().replace("/", "\\") == SCRIPT
    ]
    if len(calls) != 1:
        raise BootError(f"its user data calls Start-EKSBootstrap.ps1 {len(calls)} times, not once")
    options = _bind(calls[0][0])
    if "EKSClusterName" not in options:
        raise BootError("Start-EKSBootstrap.ps1 fails: it is given no -EKSClusterName")
    if ("APIServerEndpoint" in options) != ("Base64ClusterCA" in options):
        raise BootError("Start-EKSBootstrap.ps1 fails: -APIServerEndpoint and -Base64ClusterCA go together")
    cidr = options.get("ServiceCIDR") or calls[0][1]
    dns = options.get("DNSClusterIP") or (cidr and dns_address(cidr))
    join = Join(
        cluster_name=options["EKSClusterName"],
        endpoint=options.get("APIServerEndpoint"),
        certificate_authority=options.get("Base64ClusterCA"),
        service_cidr=cidr,
        dns=(dns,) if dns else (),
        guesses_dns="APIServerEndpoint" in options,
        settings=options,
    )
    return kubelet.start(join, kubelet.split(options.get("KubeletExtraArgs", "").replace("\\", "\\\\")))


def _bind(words: list[powershell.Word]) -> dict[str, str]:
    options: dict[str, str] = {}
    rest = list(words)
    while rest:
        word = rest.pop(0)
        if not _is_parameter(word):
            raise BootError(f"Start-EKSBootstrap.ps1 fails: the argument {word.text!r} belongs to no parameter")
        given, _, attached = word.text[1:].partition(":")
        names = [name for name in PARAMETERS if name.lower().startswith(given.lower())]
        if len(names) != 1 or names[0] in options:
            raise BootError(f"Start-EKSBootstrap.ps1 fails: -{given} is unknown, ambiguous or repeated")
        if not attached and (not rest or _is_parameter(rest[0])):
            raise BootError(f"Start-EKSBootstrap.ps1 fails: -{given} has no value")
        value = attached or rest.pop(0).text
        while rest and not _is_parameter(rest[0]) and (value.endswith(",") or rest[0].text.startswith(",")):
            value += rest.pop(0).text
        options[names[0]] = value
    return options


def _is_parameter(word: powershell.Word) -> bool:
    return word.bare_name and re.match(r"-[A-Za-z]", word.text) is not None
