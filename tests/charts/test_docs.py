"""The YAML in docs/kubernetes.md works as it is printed."""

import re
import shutil

import pytest
import yaml

from tests.charts.tools import CHARTS, GATEWAY, only, pod_template, render, run
from tests.support.containers import REPOSITORY

pytestmark = pytest.mark.kubernetes

GATEWAY_VALUES, DEPENDENCY, SIDECAR_VALUES, POD_SPEC = re.findall(
    r"```yaml\n(.*?)```", (REPOSITORY / "docs/kubernetes.md").read_text(), re.DOTALL
)


def test_the_values_for_several_models():
    manifests = render(GATEWAY, values=yaml.safe_load(GATEWAY_VALUES))
    settings = yaml.safe_load(only(manifests, "ConfigMap")["data"]["settings.yaml"])
    assert [model["backend"] for model in settings["models"]] == ["http://v4:8000", "https://v32.internal"]


def test_the_library_in_ones_own_chart(tmp_path):
    shutil.copytree(CHARTS, tmp_path / "charts")
    chart = tmp_path / "own"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text(
        "apiVersion: v2\nname: own\nversion: 1.0.0\n" + DEPENDENCY.replace("PATH/TO", "..")
    )
    (chart / "values.yaml").write_text(SIDECAR_VALUES)
    (chart / "templates/deployment.yaml").write_text("kind: Deployment\nspec:\n  template:\n    spec:\n" + POD_SPEC)
    run("helm", "dependency", "build", chart)
    pod = pod_template(render(chart))["spec"]
    assert pod["initContainers"][0]["restartPolicy"] == "Always"
    assert "preStop" in pod["containers"][0]["lifecycle"]
    assert [volume["name"] for volume in pod["volumes"]] == ["seekgate-tmp"]
