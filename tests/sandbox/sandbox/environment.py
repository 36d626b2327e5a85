"""The environments of the command and the operator, which hold nothing that could reach a real account or cluster."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from sandbox.ports import Keys

REGION = "us-east-1"
UNSAFE = re.compile(
    r"^(AWS|AMAZON|BOTO|EC2|EKS|HELM|MOTO)_|^KUBE|^XDG_CONFIG|^SSH_AUTH|_PROXY$|TOKEN|SECRET|PASSWORD|CREDENTIAL|_KEY$",
    re.IGNORECASE,
)
OPERATOR_INHERITS = ("PATH", "RUST_LOG", "RUST_BACKTRACE", "LLVM_PROFILE_FILE", "SSL_CERT_FILE", "SSL_CERT_DIR")


def scrubbed(environ: Mapping[str, str], home: Path) -> dict[str, str]:
    """`home` stands in for the user's, whose `.aws` and `.kube` stay out of reach. Build caches do not move."""
    real_home = Path(environ.get("HOME") or Path.home())
    return {
        "CARGO_HOME": str(real_home / ".cargo"),
        "RUSTUP_HOME": str(real_home / ".rustup"),
        "XDG_CACHE_HOME": str(real_home / ".cache"),
        **{name: value for name, value in environ.items() if not UNSAFE.search(name)},
        "HOME": str(home),
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def aws_settings(url: str, keys: Keys) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": url,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ACCESS_KEY_ID": keys.access_key_id,
        "AWS_SECRET_ACCESS_KEY": keys.secret_access_key,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def for_operator(url: str, keys: Keys, kubeconfig: Path) -> dict[str, str]:
    inherited = {name: os.environ[name] for name in ("HOME", *OPERATOR_INHERITS) if name in os.environ}
    return {**inherited, **aws_settings(url, keys), "KUBECONFIG": str(kubeconfig)}
