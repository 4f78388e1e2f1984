"""The programs that scripts/install/kubernetes provides, and the charts as Helm renders them."""

import contextlib
import json
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.support.containers import REPOSITORY

TOOLS = REPOSITORY / ".tools/kubernetes"
CHARTS = REPOSITORY / "charts"
GATEWAY = CHARTS / "seekgate"
EXAMPLES = CHARTS / "examples"
EVERYTHING = Path(__file__).with_name("everything.yaml")
ONLY_URL = {"backend": {"url": "http://vllm:8000"}}

# No developer's kubeconfig or Helm repositories are ever read.
_home = tempfile.TemporaryDirectory(prefix="kubernetes-home-")
_ENVIRONMENT = {"HOME": _home.name}


class ToolError(Exception):
    pass


def run(program, *args, stdin=""):
    command = [TOOLS / "bin" / program, *map(str, args)]
    result = subprocess.run(command, input=stdin, env=_ENVIRONMENT, capture_output=True, text=True, timeout=120)
    if result.returncode:
        raise ToolError(result.stdout + result.stderr)
    return result.stdout


@contextlib.contextmanager
def daemon(program, *args):
    """Its output goes to pytest, which shows it when a test fails."""
    with subprocess.Popen([TOOLS / "bin" / program, *map(str, args)], env=_ENVIRONMENT) as process:
        try:
            yield
        finally:
            process.kill()


def render(chart, *value_files, values=None, release="test"):
    files = [f"--values={file}" for file in (*value_files, "-")]
    output = run("helm", "template", release, chart, *files, stdin=json.dumps(values or {}))
    return [manifest for manifest in yaml.safe_load_all(output) if manifest]


def is_valkey(manifest):
    return manifest.get("metadata", {}).get("labels", {}).get("app.kubernetes.io/component") == "valkey"


def only(manifests, kind, of_valkey=False):
    (manifest,) = [m for m in manifests if m["kind"] == kind and is_valkey(m) == of_valkey]
    return manifest


def pod_template(manifests):
    return only(manifests, "Deployment")["spec"]["template"]


def read_yaml(path):
    return yaml.safe_load(path.read_text())
