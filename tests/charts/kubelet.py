"""A stand-in for the kubelet: it runs a rendered container from the checkout's Python, with the pod's own mounts."""

import asyncio
import base64
import contextlib
import re
import shutil
import sys
from pathlib import Path

import psutil

from tests.charts.tools import TOOLS
from tests.support.containers import BASE_PATH, REPOSITORY, end_sandbox, image_config, sandboxed, serving

_INSTALLATION = (sys.prefix, sys.base_prefix, REPOSITORY / "proxy", REPOSITORY / "rewriters")


class Kubelet:
    """`objects` maps the names of existing Secrets and ConfigMaps to their data, and `claims` claims to folders."""

    def __init__(self, folder, manifests, objects=None, claims=None):
        rendered = {m["metadata"]["name"]: m["data"] for m in manifests if m["kind"] == "ConfigMap"}
        for secret in (manifest for manifest in manifests if manifest["kind"] == "Secret"):
            data = {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}
            rendered[secret["metadata"]["name"]] = data
        self.folder, self.objects, self.claims = folder, rendered | (objects or {}), claims or {}

    def environment(self, container):
        env = image_config()["env"] | {"PATH": f"{Path(sys.executable).parent}:{BASE_PATH}"}
        for variable in container["env"]:
            if secret := variable.get("valueFrom", {}).get("secretKeyRef"):
                env[variable["name"]] = self.objects[secret["name"]][secret["key"]]
            else:
                env[variable["name"]] = _expand(variable["value"], env)
        return env

    def command(self, pod, container, programs=_INSTALLATION):
        readable, writable = [(path, path) for path in programs], []
        volumes = {volume["name"]: volume for volume in pod.get("volumes", [])}
        for mount in container.get("volumeMounts", []):
            mounts = readable if mount.get("readOnly") else writable
            mounts.append((self._provide(volumes[mount["name"]]), mount["mountPath"]))
        words = container.get("command", image_config()["entrypoint"]) + container.get("args", [])
        expanded = [_expand(word, self.environment(container)) for word in words]
        user = "{runAsUser}:{runAsGroup}".format(**container["securityContext"])
        return sandboxed(TOOLS, expanded, readable=readable, writable=writable, user=user)

    @contextlib.asynccontextmanager
    async def start(self, pod):
        """Runs the pod's seekgate container, and yields once its startup probe passes."""
        container = seekgate_container(pod)
        probe = container["startupProbe"]["httpGet"]
        command, env = self.command(pod, container), self.environment(container)
        async with serving(command, env, port_number(container, probe["port"]), probe["path"]) as proxy:
            yield proxy

    @contextlib.asynccontextmanager
    async def run(self, pod, programs):
        """Runs a pod of another image, whose programs are in `programs`/bin."""
        (container,) = pod["containers"]
        programs = programs.resolve()
        env = self.environment(container) | {"PATH": str(programs / "bin")}
        process = await asyncio.create_subprocess_exec(*self.command(pod, container, [programs]), env=env)
        try:
            yield
        finally:
            await end_sandbox(process)

    def _provide(self, volume):
        if claim := volume.get("persistentVolumeClaim"):
            return self.claims[claim["claimName"]]
        folder = self.folder / volume["name"]
        folder.mkdir()
        folder.chmod(0o777)
        for source in volume.get("projected", {}).get("sources", [volume]):
            if reference := source.get("secret") or source.get("configMap"):
                data = self.objects[reference.get("secretName") or reference["name"]]
                for item in reference.get("items") or [{"key": key, "path": key} for key in data]:
                    (folder / item["path"]).write_text(data[item["key"]])
        return folder


def _expand(text, env):
    """Kubernetes' substitution of $(NAME) and $$."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: env.get(found[1], found[0]) if found[1] else "$", text)


def seekgate_container(pod):
    return next(c for c in pod.get("initContainers", []) + pod["containers"] if c["name"] == "seekgate")


def port_number(container, name):
    return next(port["containerPort"] for port in container["ports"] if port["name"] == name)


async def passes(proxy, pod, probe):
    return await proxy.answers(seekgate_container(pod)[probe]["httpGet"]["path"])


def terminate(proxy):
    """Sends SIGTERM to the container's first process, which is the sandbox's only child."""
    (first,) = psutil.Process(proxy.process.pid).children()
    first.terminate()


def publish(source, destination):
    """Copies a folder to where the container's user can read it."""
    shutil.copytree(source, destination, dirs_exist_ok=True).chmod(0o755)
