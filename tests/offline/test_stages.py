"""`make test-all` runs every test that exists, and its count hides no failure."""

import dataclasses
import itertools
import os
import re
import tomllib
from pathlib import Path

import pytest

import run_tests
from stages import STAGES, Check, Make, Pytest

REPOSITORY = Path(__file__).resolve().parents[2]
MARKERS = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["pytest"]["ini_options"]["markers"]


def sources(suffix):
    for folder, subfolders, files in os.walk(REPOSITORY):
        is_output = "CACHEDIR.TAG" in files or Path(folder) == REPOSITORY / "target"
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and not is_output]
        yield from (Path(folder, name) for name in files if name.endswith(suffix))


def stages_of(file, markers):
    return [name for name, stage in STAGES.items() if isinstance(stage, Pytest) and stage.runs(file, set(markers))]


def test_one_stage_runs_each_python_test_whatever_its_markers():
    names = [re.match(r"\w+", line)[0] for line in MARKERS]
    combinations = [each for count in range(len(names) + 1) for each in itertools.combinations(names, count)]
    files = [file for file in sources(".py") if re.search(r"^(def test|class Test)", file.read_text(), re.M)]
    assert Path(__file__).resolve() in files
    for file in files:
        assert file.name.startswith("test_"), f"pytest does not collect {file}"
        for markers in combinations:
            found = stages_of(str(file.relative_to(REPOSITORY)), markers)
            assert len(found) == 1, f"with the markers {markers}, {file} is run by {found}; see scripts/stages.py"


def test_a_test_in_a_new_folder_is_seen_to_have_no_stage():
    assert stages_of("tests/e2e-more/test_new.py", []) == []


def test_cargo_runs_every_rust_test():
    files = {file: file.read_text() for file in sources(".rs")}
    with_tests = [file for file, text in files.items() if re.search(r"#\[(tokio::)?test\b", text)]
    assert with_tests
    for file in with_tests:
        assert "#[ignore" not in files[file], f"no stage runs the ignored tests of {file}"
        module = file.parent if file.name == "mod.rs" else file.with_suffix("")
        while module.parent != REPOSITORY / "tests" and module.name not in ("src", "lib", "main"):
            parents = [module.parent / "mod.rs", module.parent / "lib.rs", module.parent.with_suffix(".rs")]
            declared = any(f"mod {module.name};" in files.get(parent, "") for parent in parents)
            assert declared, f"no `mod {module.name};` leads to {file}"
            module = module.parent


def test_every_stage_names_a_target_of_the_makefile():
    targets = re.findall(r"^([a-z-]+):", (REPOSITORY / "Makefile").read_text(), re.M)
    assert {stage.target for stage in STAGES.values() if isinstance(stage, Make)} <= set(targets)


@pytest.fixture
def run_in_toy_project(tmp_path, monkeypatch, capsys):
    (tmp_path / "Makefile").write_text(
        "good:\n\t@true\nbad:\n\t@false\nrust:\n\t@echo 'test result: FAILED. 3 passed; 2 failed; 0 ignored'; false\n"
    )
    (tmp_path / "test_toy.py").write_text("def test_good(): assert 1\ndef test_bad(): assert 0\n")
    stages = {
        "bad": Check("bad"),
        "good": Check("good"),
        "rust": Make("rust"),
        "empty": Make("good"),
        "python": Pytest(("python", "-m", "pytest"), ("test_toy.py",)),
    }
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run_tests, "REPOSITORY", tmp_path)
    monkeypatch.setattr(run_tests, "STAGES", stages)

    def run(*arguments, seed="7"):
        monkeypatch.setenv("DROVER_SEED", seed)
        return run_tests.main(list(arguments)), capsys.readouterr().out.splitlines()[-2:]

    return run


def test_every_stage_runs_after_a_failure_and_one_that_ran_nothing_fails(run_in_toy_project):
    assert run_in_toy_project("all") == (1, ["DROVER_SEED=7", "5 passed, 5 failed"])


@pytest.mark.parametrize(("may_skip", "failed"), [(False, 1), (True, 0)])
def test_a_stage_that_skips_every_test_fails_unless_it_may(run_in_toy_project, may_skip, failed):
    Path("test_toy.py").write_text("import pytest\ndef test_absent(): pytest.skip('no such machine')\n")
    run_tests.STAGES["python"] = dataclasses.replace(run_tests.STAGES["python"], may_skip=may_skip)
    assert run_in_toy_project("python") == (failed, ["DROVER_SEED=7", f"0 passed, {failed} failed"])


def test_stages_can_be_picked(run_in_toy_project):
    assert run_in_toy_project("good") == (0, ["DROVER_SEED=7", "1 passed, 0 failed"])
    assert run_in_toy_project("missing") == (2, [])


@pytest.mark.parametrize("seed", ["", "-1", "many", str(2**64)])
def test_a_seed_that_the_simulation_cannot_read_is_refused(run_in_toy_project, seed):
    assert run_in_toy_project("good", seed=seed) == (2, [])
