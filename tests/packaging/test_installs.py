"""Each way to install the project gives a working `seekgate`, away from the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest

from tests.support.checkpoints import checkpoint
from tests.support.containers import BASE_PATH, REPOSITORY, dockerfile_stages, image_config, sandboxed, serving
from tests.support.engines import ScriptedEngine
from tests.support.proxy import free_port

pytestmark = pytest.mark.packaging

TOOLS = REPOSITORY / ".tools/packaging"
# Where the python images keep Python.
BASE_IMAGE = [(TOOLS, "/usr/local")]
QUESTION = {"model": "any", "messages": [{"role": "user", "content": "Hi"}], "thinking": {"type": "disabled"}}


async def answer(proxy):
    status, reply = await proxy.post("/v1/chat/completions", QUESTION)
    assert status == 200, reply
    return reply["choices"][0]["message"]["content"]


def run(*command, **options):
    subprocess.run(command, check=True, timeout=900, **options)


async def demo_answer(requirement, folder):
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", "--quiet", "--no-compile", requirement, cwd=folder)
    port = free_port()
    command = [folder / "venv/bin/seekgate", "demo", f"--port={port}"]
    async with serving(command, {"HOME": folder, "HF_HUB_OFFLINE": "1"}, port, "/readyz", cwd=folder) as proxy:
        return await answer(proxy)


async def test_the_wheel_installs_and_serves(tmp_path):
    run(TOOLS / "bin/python", "-m", "pip", "wheel", "--quiet", "--no-deps", f"--wheel-dir={tmp_path}", REPOSITORY)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        folders = {name.split("/")[0] for name in archive.namelist() if ".dist-info/" not in name}
        assert "seekgate/inspector/static/index.html" in archive.namelist()
    assert folders == {"seekgate", "seekgate_rewriters"}
    assert await demo_answer(wheel, tmp_path)


async def test_a_git_url_installs_and_serves(tmp_path):
    assert await demo_answer(f"git+{REPOSITORY.as_uri()}", tmp_path)


def test_the_lowest_allowed_versions_pass_the_tests(tmp_path):
    python = tmp_path / "bin/python"
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
    (tmp_path / "lowest.in").write_text("\n".join(project["dependencies"]))
    run(sys.executable, "-m", "venv", tmp_path)
    run(python, "-m", "pip", "install", "--quiet", "uv")
    uv_pip = [python, "-m", "uv", "--quiet", "pip"]
    run(*uv_pip, "compile", "--resolution=lowest-direct", "--no-deps", "lowest.in", "-o", "lowest.txt", cwd=tmp_path)
    run(*uv_pip, "install", "--constraints=lowest.txt", f"{REPOSITORY}[test]", cwd=tmp_path)
    run(python, "-m", "pytest", "--quiet", "--numprocesses=2", "tests/proxy", "tests/rewriters", cwd=REPOSITORY)


def copy_from_context(name, destination):
    assert f"!{name}" in (REPOSITORY / ".dockerignore").read_text().split(), f".dockerignore hides {name}"
    if (REPOSITORY / name).is_dir():
        shutil.copytree(REPOSITORY / name, destination, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(REPOSITORY / name, destination)


@pytest.fixture(scope="module")
def image_mounts(tmp_path_factory):
    """Runs the Dockerfile's build stage on a bare Python, and returns the mounts that make up the final image."""
    build, final = dockerfile_stages()
    _, built, installed = dict(final)["COPY"].split()
    source, output, scratch = map(tmp_path_factory.mktemp, ("source", "output", "scratch"))
    output.chmod(0o755)
    workdir = dict(build)["WORKDIR"]
    writable = [(source, workdir), (output, built), (scratch, "/tmp")]
    # Only what pip needs to reach this machine's package index comes along.
    env = {
        name: value for name, value in os.environ.items() if name.upper().startswith(("PIP_", "HTTPS_PROXY", "SSL_"))
    }
    for instruction, argument in build[1:]:
        if instruction == "COPY":
            *names, destination = argument.split()
            for name in names:
                copy_from_context(name, source / destination)
        elif instruction == "RUN":
            readable = [*BASE_IMAGE, ("/etc", "/etc")]
            command = sandboxed(TOOLS, ["sh", "-c", argument], readable=readable, writable=writable, directory=workdir)
            run(*command, env=env | {"PATH": BASE_PATH, "HOME": "/tmp"})
        else:
            assert instruction == "WORKDIR"
    return [*BASE_IMAGE, (output, installed)]


def run_image(mounts, arguments, port, env=None, writable=()):
    """Like `docker run --read-only`, but listening on loopback, since the network is this machine's."""
    config = image_config()
    command = sandboxed(
        TOOLS, config["entrypoint"] + arguments, readable=mounts, writable=writable, user=config["user"]
    )
    return serving(command, config["env"] | {"SEEKGATE_HOST": "127.0.0.1"} | (env or {}), port, "/readyz")


def test_the_image_holds_the_pinned_packages_and_nothing_else(image_mounts):
    folder, _ = image_mounts[-1]
    installed = {
        path.stem.replace("-", "==").replace("_", "-").lower() for path in folder.rglob("site-packages/*-info")
    }
    pinned = {line for line in (REPOSITORY / "requirements-image.txt").read_text().splitlines() if line[0] != "#"}
    assert {line.split("==")[0] for line in installed ^ pinned} == {"seekgate"}
    assert not any(line.startswith(("torch", "nvidia")) for line in pinned)
    assert sum(path.lstat().st_size for path in folder.rglob("*")) < 300 << 20


async def test_the_image_serves_from_a_tokenizer_volume(image_mounts, tmp_path):
    volume = shutil.copytree(checkpoint("v4-0731"), tmp_path / "volume")
    volume.chmod(0o755)
    port = free_port()
    async with ScriptedEngine("v4-0731", root="/models/DeepSeek-V4-Flash-0731") as engine:
        engine.script = "Hello."
        mounts = [*image_mounts, (volume, engine.root)]
        env = {"SEEKGATE_BACKEND": engine.url, "SEEKGATE_PORT": str(port)}
        async with run_image(mounts, image_config()["cmd"], port, env) as proxy:
            assert await answer(proxy) == "Hello."


async def test_the_image_runs_the_demo(image_mounts, tmp_path):
    tmp_path.chmod(0o777)
    port = free_port()
    async with run_image(image_mounts, ["demo", f"--port={port}"], port, writable=[(tmp_path, "/tmp")]) as proxy:
        assert await answer(proxy)
