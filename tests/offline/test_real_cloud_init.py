"""The distribution's cloud-init reads the MIME that drover renders."""

import json
import subprocess
import sys

import pytest

from sandbox import debian

PACKAGES = ("cloud-init", "python3-configobj", "python3-json-pointer", "python3-jsonpatch", "python3-six")
READ_PARTS = """
import json, sys
sys.path.append(sys.argv[1])
from cloudinit import helpers, user_data, util

paths = helpers.Paths({"cloud_dir": sys.argv[2], "run_dir": sys.argv[2]})
message = user_data.UserDataProcessor(paths).process(sys.stdin.buffer.read())
parts = [part for part in message.walk() if not user_data.is_skippable(part)]
print(json.dumps([[part.get_content_type(), util.decode_binary(util.fully_decoded_payload(part))] for part in parts]))
"""
SCRIPT, NODE_CONFIG = "text/x-shellscript", "application/node.eks.aws"


@pytest.fixture
def parts_of(render, tmp_path):
    """The type and text of each part that cloud-init makes of a `preUserData`, less the NodeConfig."""
    if not debian.is_available():
        pytest.skip("cloud-init comes from Debian's or Ubuntu's packages, and this machine has no apt-get")
    library = debian.unpacked("cloud-init", PACKAGES) / "usr/lib/python3/dist-packages"

    def read(text):
        rendered = render(bootstrap={"preUserData": text}).encode()
        command = [sys.executable, "-c", READ_PARTS, library, tmp_path]
        done = subprocess.run(command, input=rendered, capture_output=True, timeout=60, check=False)
        assert done.returncode == 0, done.stderr.decode()
        parts = [tuple(part) for part in json.loads(done.stdout)]
        assert [kind for kind, _ in parts].count(NODE_CONFIG) == 1
        return [part for part in parts if part[0] != NODE_CONFIG]

    return read


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (SCRIPT, "#!/bin/bash\ncat <<'EOF'\n--//\n--//--\nContent-Type: text/plain\n\nEOF\n"),
        (SCRIPT, "#!/bin/bash\necho 'naïve 日本語'\r\n"),
        ("text/cloud-config", "#cloud-config\npackages: [jq]\n"),
        ("text/cloud-boothook", "#cloud-boothook\necho early\n"),
        ("text/jinja2", "## template: jinja\n#!/bin/bash\necho {{ v1.region }}\n"),
    ],
)
def test_a_text_arrives_whole_under_its_own_type(parts_of, kind, text):
    assert parts_of(text) == [(kind, text)]


def test_a_bare_command_becomes_a_script(parts_of):
    assert parts_of("echo one") == [(SCRIPT, "#!/bin/bash\necho one")]


def test_an_archive_is_unpacked(parts_of):
    script = "#!/bin/sh\necho packed\n"
    assert parts_of("#cloud-config-archive\n" + json.dumps([{"type": SCRIPT, "content": script}])) == [(SCRIPT, script)]


def test_an_include_is_followed(parts_of, tmp_path):
    script = "#!/bin/sh\necho included\n"
    (tmp_path / "script").write_text(script)
    assert parts_of(f"#include\n{(tmp_path / 'script').as_uri()}\n") == [(SCRIPT, script)]
