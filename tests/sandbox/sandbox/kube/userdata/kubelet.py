"""How the kubelet reads its arguments, and what makes it exit."""

import dataclasses
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import cast, get_args

from sandbox.kube.userdata.join import BootError, Join
from sandbox.ports import Effect, Taint

NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
PREFIX = re.compile(r"(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
RESERVED_PREFIX = re.compile(r"(.+\.)?(kubernetes|k8s)\.io")
KUBELETS_OWN_PREFIX = re.compile(r"(.+\.)?(kubelet|node)\.kubernetes\.io")
KUBELETS_OWN_LABELS = {
    *(f"kubernetes.io/{name}" for name in ("arch", "hostname", "os")),
    *(f"beta.kubernetes.io/{name}" for name in ("arch", "instance-type", "os")),
    *(
        f"{prefix}.kubernetes.io/{name}"
        for prefix in ("topology", "failure-domain.beta")
        for name in ("region", "zone")
    ),
}
REMOVED_FLAGS = ("container-runtime", "network-plugin")
SWITCHES = ("fail-swap-on", "register-node", "rotate-certificates", "serialize-image-pulls")
"""Flags that take no word after them."""


def split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BootError(f"the kubelet's arguments cannot be split: {error}") from error


def start(join: Join, args: Sequence[str] = ()) -> Join:
    """Lays the arguments over what `join` has from configuration files, and checks the result."""
    labels, taints, max_pods, dns = dict(join.labels), join.taints, join.max_pods, join.dns
    for flag, value in _flags(args):
        if flag in REMOVED_FLAGS:
            raise BootError(f"the kubelet exits: --{flag} is unknown")
        if flag == "node-labels":
            labels.update(_label(pair) for pair in value.split(",") if pair)
        elif flag == "register-with-taints":
            # Unlike labels, a second list of taints replaces the first.
            taints = tuple(map(parse_taint, value.split(","))) if value else ()
        elif flag == "max-pods":
            if not value.isdecimal():
                raise BootError(f"the kubelet exits: --max-pods is {value!r}")
            max_pods = int(value)
        elif flag == "cluster-dns":
            dns = tuple(value.split(","))
        elif flag == "register-node" and value == "false":
            raise BootError("the kubelet is told not to register")
    for key, value in labels.items():
        _check_pair(key, value)
        prefix = key.rpartition("/")[0]
        if RESERVED_PREFIX.fullmatch(prefix) and not (
            KUBELETS_OWN_PREFIX.fullmatch(prefix) or key in KUBELETS_OWN_LABELS
        ):
            raise BootError(f"the kubelet exits: it may not give itself the label {key} (BOOT-14)")
    if len({(taint.key, taint.effect) for taint in taints}) != len(taints):
        raise BootError("the kubelet exits: two taints have the same key and effect")
    return dataclasses.replace(join, labels=labels, taints=taints, max_pods=max_pods, dns=dns, kubelet_args=tuple(args))


def parse_taint(text: str) -> Taint:
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    if effect not in get_args(Effect):
        raise BootError(f"the kubelet exits: the taint {text!r} has no valid effect")
    _check_pair(key, value)
    return Taint(key, value, cast(Effect, effect))


def _flags(args: Sequence[str]) -> Iterator[tuple[str, str]]:
    rest = list(args)
    while rest:
        argument = rest.pop(0)
        if not argument.startswith("-"):
            raise BootError(f"the kubelet exits: {argument!r} is not a flag")
        flag, equals, value = argument.lstrip("-").partition("=")
        flag = flag.replace("_", "-")
        if not equals and rest and flag not in SWITCHES and not rest[0].startswith("-"):
            value = rest.pop(0)
        yield flag, value


def _label(pair: str) -> tuple[str, str]:
    key, equals, value = pair.partition("=")
    if not equals:
        raise BootError(f"the kubelet exits: the label {pair!r} has no '='")
    return key.strip(), value.strip()


def _check_pair(key: str, value: str) -> None:
    prefix, slash, name = key.rpartition("/")
    if not NAME.fullmatch(name) or (slash and not PREFIX.fullmatch(prefix)) or (value and not NAME.fullmatch(value)):
        raise BootError(f"the kubelet exits: {key}={value} is not a valid label or taint")
