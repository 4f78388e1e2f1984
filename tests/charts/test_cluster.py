"""The charts against a real API server."""

import json

import pytest
import yaml

from tests.charts.cluster import Namespace, control_plane
from tests.charts.tools import EVERYTHING, EXAMPLES, GATEWAY, ONLY_URL, ToolError, pod_template, read_yaml, render, run
from tests.support.proxy import eventually

pytestmark = pytest.mark.kubernetes

RELEASE_KINDS = "deploy,svc,cm,pdb,hpa,ingress,netpol,httproutes,servicemonitors,podmonitors,prometheusrules"
SIDECAR_VALUES = {
    "vllm": [EXAMPLES / "sidecar/vllm.yaml"],
    "tensorrt-llm": [EXAMPLES / "sidecar/tensorrt-llm.yaml"],
    "scale-out": [EXAMPLES / "sidecar/vllm.yaml", EXAMPLES / "scale-out/engines.yaml"],
}


@pytest.fixture(scope="module")
async def kubeconfig(tmp_path_factory):
    async with control_plane(tmp_path_factory.mktemp("cluster")) as path:
        yield path


@pytest.fixture
def namespace(kubeconfig):
    return Namespace(kubeconfig)


@pytest.fixture(params=["default", "everything", *SIDECAR_VALUES])
def release(request, sidecar_chart):
    """Helm's arguments for a chart and its values, and a further one that changes a setting of the proxy."""
    if files := SIDECAR_VALUES.get(request.param):
        flags = [*(f"--values={file}" for file in files), "--set=podMonitor.enabled=true"]
        return [sidecar_chart, *flags], "--set=seekgate.settings.cache_mib=32"
    flag = f"--values={EVERYTHING}" if request.param == "everything" else "--set=backend.url=http://vllm:8000"
    return [GATEWAY, flag], "--set=settings.cache_mib=32"


def validate(namespace, manifests):
    for manifest in manifests:
        manifest["metadata"]["namespace"] = namespace.name
    return namespace.apply(manifests, "--dry-run=server").splitlines()


def test_manifests_pass_strict_validation_under_restricted_pod_security(namespace, release):
    arguments, _ = release
    run("helm", "lint", "--strict", *arguments)
    manifests = [manifest for manifest in yaml.safe_load_all(namespace.helm("template", *arguments)) if manifest]
    assert len(validate(namespace, manifests)) == len(manifests) >= 4


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ({"livenesProbe": {}}, "unknown field"),
        ({"securityContext": {"runAsUser": 0}}, "PodSecurity"),
        ({"volumeMounts": [{"name": "absent", "mountPath": "/absent"}]}, "Not found"),
    ],
)
def test_a_planted_fault_fails_validation(namespace, fault, complaint):
    manifests = render(GATEWAY, values=ONLY_URL)
    pod_template(manifests)["spec"]["containers"][0].update(fault)
    with pytest.raises(ToolError, match=complaint):
        validate(namespace, manifests)


def test_a_sidecar_that_is_not_native_fails_validation(namespace, sidecar_chart):
    manifests = render(sidecar_chart, *SIDECAR_VALUES["vllm"])
    del pod_template(manifests)["spec"]["initContainers"][0]["restartPolicy"]
    with pytest.raises(ToolError, match="without restartPolicy=Always"):
        validate(namespace, manifests)


async def test_install_upgrade_and_uninstall(namespace, release):
    arguments, new_setting = release

    def revisions_with_pods():
        return {pod["metadata"]["labels"]["pod-template-hash"] for pod in namespace.list("pods")}

    namespace.helm("install", "deepseek", *arguments)
    first = await eventually(revisions_with_pods)
    installed = [item["spec"] for item in namespace.list("deployments")]

    namespace.helm("upgrade", "deepseek", *arguments)
    assert [item["spec"] for item in namespace.list("deployments")] == installed

    namespace.helm("upgrade", "deepseek", *arguments, new_setting)
    await eventually(lambda: revisions_with_pods() - first)

    namespace.helm("uninstall", "deepseek")
    assert namespace.list(RELEASE_KINDS) == []


def test_an_upgrade_keeps_a_count_that_was_scaled_by_hand_and_then_turns_the_store_off(namespace):
    arguments = "seekgate", GATEWAY, "--set=backend.url=http://vllm:8000,replicaCount=1"
    namespace.helm("install", *arguments)
    namespace.kubectl("scale", "deployment/seekgate", "--replicas=3")
    namespace.helm("upgrade", *arguments, "--set=settings.cache_mib=32")
    (deployment,) = namespace.list("deployments")
    assert deployment["spec"]["replicas"] == 3
    assert {"name": "SEEKGATE_STORE", "value": "none"} in deployment["spec"]["template"]["spec"]["containers"][0]["env"]
    namespace.helm("upgrade", *arguments, "--set=replicaCount=2", "--force-conflicts")
    assert namespace.list("deployments")[0]["spec"]["replicas"] == 2


def test_valkeys_password_outlives_an_upgrade(namespace):
    arguments = "seekgate", GATEWAY, "--set=backend.url=http://vllm:8000,valkey.enabled=true"
    passwords = []
    for command in ("install", "upgrade"):
        namespace.helm(command, *arguments)
        passwords.append(namespace.kubectl("get", "secret", "seekgate-valkey", "--output=jsonpath={.data.password}"))
    assert passwords[0] == passwords[1] != ""


def test_the_router_example_is_accepted(namespace):
    assert len(validate(namespace, list(yaml.safe_load_all((EXAMPLES / "smg/router.yaml").read_text())))) == 5


def test_the_notes_give_commands_that_work(namespace):
    namespace.kubectl("create", "secret", "generic", "clients", "--from-literal=keys=first\nsecond\n")
    notes = namespace.helm("install", "seekgate", GATEWAY, f"--values={EVERYTHING}")
    assert f"OPENAI_BASE_URL=http://seekgate.{namespace.name}.svc:80/v1" in notes
    assert "asks for no key" not in notes
    template = notes.split("get secret clients -o go-template='")[1].split("'")[0]
    assert namespace.kubectl("get", "secret", "clients", f"--output=go-template={template}") == "first\nsecond\n"


def test_the_notes_warn_of_an_open_gateway_and_the_missing_image(namespace):
    notes = namespace.helm("install", "open", GATEWAY, "--set=backend.url=http://vllm:8000,ingress.enabled=true")
    assert "WARNING: the gateway is exposed outside the cluster, and asks for no key" in notes
    assert "No seekgate image is published" in notes


def test_the_scale_out_route_is_accepted(namespace):
    assert len(validate(namespace, [read_yaml(EXAMPLES / "scale-out/route.yaml")])) == 1


@pytest.fixture
def foreign_chart(tmp_path):
    """Someone else's chart for vLLM."""
    security = pod_template(render(GATEWAY, values=ONLY_URL))["spec"]["containers"][0]["securityContext"]
    engine = {"name": "vllm", "image": "vllm:{{ .Values.tag }}", "securityContext": security}
    pod = {"containers": [engine], "volumes": [{"name": "models", "persistentVolumeClaim": {"claimName": "models"}}]}
    labels = {"app": "vllm"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "vllm"}, "spec": spec}
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/deployment.yaml").write_text(json.dumps(deployment))
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: foreign, version: 1.0.0}")
    return tmp_path


async def test_the_patch_adds_the_sidecar_and_outlives_the_owners_upgrade(namespace, foreign_chart):
    namespace.helm("install", "vllm", foreign_chart, "--set=tag=old")
    namespace.kubectl("patch", "deployment", "vllm", f"--patch-file={EXAMPLES}/patch/patch.yaml")
    namespace.apply([read_yaml(EXAMPLES / "patch/service.yaml")])
    await eventually(lambda: any("initContainers" in pod["spec"] for pod in namespace.list("pods")))

    namespace.helm("upgrade", "vllm", foreign_chart, "--set=tag=new")
    pod = namespace.list("deployments")[0]["spec"]["template"]["spec"]
    assert [(c["name"], c["restartPolicy"]) for c in pod["initContainers"]] == [("seekgate", "Always")]
    assert [(c["image"], "preStop" in c["lifecycle"]) for c in pod["containers"]] == [("vllm:new", True)]
    assert {volume["name"] for volume in pod["volumes"]} == {"models", "seekgate-tmp"}


def test_the_patch_works_through_kustomize(namespace, foreign_chart):
    (foreign_chart / "rendered.yaml").write_text(namespace.helm("template", foreign_chart, "--set=tag=old"))
    (foreign_chart / "patch.yaml").write_text((EXAMPLES / "patch/patch.yaml").read_text())
    (foreign_chart / "kustomization.yaml").write_text("{resources: [rendered.yaml], patches: [{path: patch.yaml}]}")
    manifests = list(yaml.safe_load_all(namespace.kubectl("kustomize", foreign_chart)))
    assert pod_template(manifests)["spec"]["initContainers"][0]["name"] == "seekgate"
    assert len(validate(namespace, manifests)) == 1
