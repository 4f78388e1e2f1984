"""A real control plane on loopback. It has no kubelet, so pods are admitted and then stay pending."""

import contextlib
import itertools
import json
import secrets
import subprocess

import yaml

from tests.charts.tools import ToolError, daemon, run
from tests.support.proxy import eventually

_ETCD, _API = "http://127.0.0.1:2379", "https://127.0.0.1:6443"
_CUSTOM_KINDS = {
    "ServiceMonitor": "monitoring.coreos.com",
    "PodMonitor": "monitoring.coreos.com",
    "PrometheusRule": "monitoring.coreos.com",
    "HTTPRoute": "gateway.networking.k8s.io",
}
_namespaces = (f"test-{number}" for number in itertools.count())


class Namespace:
    """A new namespace that enforces restricted Pod Security, and warns of workloads that would break it."""

    def __init__(self, kubeconfig):
        self.name = next(_namespaces)
        self._flags = (f"--kubeconfig={kubeconfig}", f"--namespace={self.name}")
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.apply(
            [
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name, "labels": labels}},
                {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}},
            ]
        )

    def kubectl(self, *args, stdin=""):
        return run("kubectl", *self._flags, "--warnings-as-errors", *args, stdin=stdin)

    def helm(self, *args):
        return run("helm", *self._flags, *args)

    def apply(self, manifests, *flags):
        return self.kubectl("apply", "--validate=strict", *flags, "--filename=-", stdin=yaml.safe_dump_all(manifests))

    def list(self, kinds):
        return json.loads(self.kubectl("get", kinds, "--output=json"))["items"]


def _stub_definition(kind, group):
    """Lets the API server accept a custom kind. Its fields are not checked."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@contextlib.asynccontextmanager
async def control_plane(folder):
    """Yields the path of an administrator's kubeconfig."""
    token, key, kubeconfig = secrets.token_hex(), folder / "accounts.key", folder / "kubeconfig"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True)
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")

    def kubectl(*args, stdin=""):
        return run("kubectl", f"--kubeconfig={kubeconfig}", *args, stdin=stdin)

    def ready():
        with contextlib.suppress(ToolError):
            return kubectl("get", "--raw=/readyz")

    kubectl("config", "set-cluster", "test", f"--server={_API}", f"--certificate-authority={folder}/apiserver.crt")
    kubectl("config", "set-credentials", "test", f"--token={token}")
    kubectl("config", "set-context", "test", "--cluster=test", "--user=test")
    kubectl("config", "use-context", "test")
    api_server = daemon(
        "kube-apiserver",
        f"--etcd-servers={_ETCD}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder}/tokens",
        "--authorization-mode=RBAC",
        f"--service-account-issuer={_API}",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-cluster-ip-range=10.0.0.0/24",
    )
    controllers = daemon(
        "kube-controller-manager",
        f"--kubeconfig={kubeconfig}",
        "--secure-port=0",
        "--leader-elect=false",
        "--controllers=deployment,replicaset",
    )
    with daemon("etcd", f"--data-dir={folder}/etcd"), api_server:
        await eventually(ready)
        definitions = yaml.safe_dump_all(_stub_definition(*kind) for kind in _CUSTOM_KINDS.items())
        kubectl("create", "--filename=-", stdin=definitions)
        kubectl("wait", "--for=condition=Established", "customresourcedefinitions", "--all")
        with controllers:
            yield kubeconfig
