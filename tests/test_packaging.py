"""What is declared, pinned and deployed agrees with what the code uses."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ruamel.yaml import YAML

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
LINES = PROJECT["dependencies"] + [
    line for extra in PROJECT["optional-dependencies"].values() for line in extra
]
DECLARED = {canonicalize_name(each.name): each for each in map(Requirement, LINES)}
# Imported only to read a frame that the user has made with it.
THE_USERS = {"polars"}


def test_every_imported_package_is_declared():
    nodes = [
        node for path in (ROOT / "shapdist").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))
    ]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules = {name.partition(".")[0] for name in names} - {"shapdist", *THE_USERS, *sys.stdlib_module_names}
    # An extra that is not installed goes by the name of its module.
    homes = packages_distributions()
    assert {
        name for name in modules if not DECLARED.keys() & map(canonicalize_name, homes.get(name, [name]))
    } == set()


@pytest.mark.parametrize(
    "name", ["numba", "llvmlite", "prefect", "distributed", "dask-jobqueue", "statsmodels"]
)
def test_a_package_whose_private_parts_are_used_has_an_upper_bound(name):
    assert "<" in {bound.operator for bound in DECLARED[name].specifier}


def test_every_declared_package_is_pinned_within_its_bounds():
    pins = [Requirement(line) for line in (ROOT / ".ci" / "constraints.txt").read_text().splitlines()]
    assert DECLARED.keys() <= {pin.name for pin in pins}
    for pin in pins:
        (exact,) = pin.specifier
        assert pin.name not in DECLARED or exact.version in DECLARED[pin.name].specifier, pin


def test_the_image_is_built_from_the_pins():
    recipe = (ROOT / "deploy" / "Dockerfile").read_text()
    assert "--constraint constraints.txt" in re.search(r"pip install.*", recipe)[0]
    copied = {path for line in re.findall(r"^COPY (.*)", recipe, re.M) for path in line.split()[:-1]}
    admitted = re.findall(r"^!(.*)", (ROOT / "deploy" / "Dockerfile.dockerignore").read_text(), re.M)
    assert {".ci/constraints.txt"} <= copied <= set(admitted)


def test_workers_get_the_stores_credentials_and_not_prefects():
    def documents(name):
        return list(YAML(typ="safe").load_all(ROOT / "deploy" / name))

    def secrets(pod):
        return {source["secretRef"]["name"] for source in pod["spec"]["containers"][0]["envFrom"]}

    assert secrets(documents("kubernetes/dask.yaml")[0]["spec"]["worker"]) == {"shapdist"}
    assert secrets(documents("kubernetes/serve.yaml")[1]["spec"]["template"]) > {"shapdist"}
    services = documents("compose.yaml")[0]["services"]
    worker, command = (set(services[name]["environment"]) for name in ("worker", "prefect-worker"))
    assert "AWS_SECRET_ACCESS_KEY" in worker
    assert worker == {name for name in command if not name.startswith("PREFECT_")}
