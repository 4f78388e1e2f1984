"""The few routes of the Hugging Face hub that a download uses, serving one folder on loopback."""

import contextlib
import hashlib

from aiohttp import web
from aiohttp.test_utils import TestServer

_COMMIT = "1" * 40


@contextlib.asynccontextmanager
async def hub(repository, folder):
    """Yields the value for HF_ENDPOINT."""
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    digests = {name: hashlib.sha1(data).hexdigest() for name, data in files.items()}

    async def describe(_):
        return web.json_response({"id": repository, "sha": _COMMIT, "siblings": [{"rfilename": n} for n in files]})

    async def tree(_):
        return web.json_response([{"type": "file", "path": n, "size": len(files[n]), "oid": digests[n]} for n in files])

    async def download(request):
        name = request.match_info["name"]
        return web.Response(body=files[name], headers={"ETag": f'"{digests[name]}"', "X-Repo-Commit": _COMMIT})

    app = web.Application()
    app.router.add_get(f"/api/models/{repository}", describe)
    app.router.add_get(f"/api/models/{repository}/revision/{{revision}}", describe)
    app.router.add_get(f"/api/models/{repository}/tree/{{revision}}", tree)
    app.router.add_get(f"/{repository}/resolve/{{revision}}/{{name}}", download)
    async with TestServer(app) as server:
        yield f"http://127.0.0.1:{server.port}"
