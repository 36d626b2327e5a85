"""Real OpenTofu with the AWS provider, against the sandbox."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from harness.kube import Object
from sandbox import toolchain

PACKAGES = ["opentofu ==1.11.5", "terraform-provider-aws ==6.46.0"]
SOURCES = Path(__file__).resolve().parents[1] / "data"
SECONDS_A_COMMAND = 600


class Tofu:
    def __init__(self, folder: Path) -> None:
        self.folder, programs = folder, toolchain.programs(PACKAGES)
        self._program = programs / "tofu"
        (folder / "tofurc").touch()
        self._env = os.environ | {"CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": str(folder / "tofurc")}
        shutil.copy(SOURCES / "provider.tf", folder)
        self.run("init", f"-plugin-dir={next(programs.parent.rglob('registry.terraform.io')).parent}")

    def run(self, *arguments: str) -> str:
        return self._run([str(self._program), *arguments])

    def run_script(self, script: Path) -> None:
        """Runs a script that calls `terraform`."""
        self._run(["sh", "-c", 'tofu=$1; terraform() { "$tofu" "$@"; }; . "$2"', "sh", str(self._program), str(script)])

    def declare(self, given: Object, imports: dict[str, str] | None = None) -> None:
        """Puts the groups in the configuration, with an import block for each id."""
        shutil.copy(SOURCES / "groups.tf", self.folder)
        (self.folder / "terraform.tfvars.json").write_text(json.dumps({"given": given}))
        blocks = [{"to": address, "id": found} for address, found in (imports or {}).items()]
        (self.folder / "imports.tf.json").write_text(json.dumps({"import": blocks}))

    def remove_groups(self) -> None:
        (self.folder / "groups.tf").unlink()

    def resources(self) -> dict[str, Object]:
        shown = json.loads(self.run("show", "-json")).get("values", {}).get("root_module", {})
        return {each["address"]: each["values"] for each in shown.get("resources", [])}

    def plan(self) -> dict[str, set[str]]:
        """For each resource that would change, the attributes that would, or else the actions."""
        self.run("plan", "-out=plan.bin")
        found = {}
        for each in json.loads(self.run("show", "-json", "plan.bin")).get("resource_changes", []):
            change = each["change"]
            if change["actions"] == ["update"]:
                found[each["address"]] = {
                    key for key, new in change["after"].items() if change["before"].get(key) != new
                }
            elif change["actions"] != ["no-op"]:
                found[each["address"]] = {*change["actions"], *(path[0] for path in change.get("replace_paths", []))}
        return found

    def _run(self, command: list[str]) -> str:
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self._env | {"TF_CLI_ARGS": "-no-color", "TF_INPUT": "0"},
            capture_output=True,
            text=True,
            timeout=SECONDS_A_COMMAND,
            check=False,
        )
        assert done.returncode == 0, f"{command}:\n{done.stdout[-2000:]}{done.stderr}"
        return done.stdout
