"""Reads the settings again on SIGHUP, or when one of their files has changed."""

import asyncio
import contextlib
import time
from pathlib import Path
from typing import NamedTuple, NoReturn

from seekgate.models.served import ServedModel
from seekgate.process import trim_heap
from seekgate.server.app import App
from seekgate.server.auth import Keys
from seekgate.settings.schema import ClientSettings, ModelSettings, Settings
from seekgate.settings.sources import SettingsSources
from seekgate.telemetry.logs import describe_exception, log
from seekgate_rewriters.errors import SetupError

_CLIENT_SETTINGS = {"clients", "client_keys", "client_keys_file"}
_RELOADED = {*_CLIENT_SETTINGS, *ModelSettings.model_fields, "models", "default_model", "cors_origins", "max_requests"}
_POLL_SECONDS = 1
# A missing file may appear, and an engine may come back with the new key, with no change to a watched file.
_RETRY_SECONDS = 10


class _FileVersion(NamedTuple):
    """Links are followed, since Kubernetes updates a Secret by swapping one."""

    inode: int
    changed_ns: int
    size: int


class Reloader:
    """Keeps a running proxy's clients, keys and models in step with its settings."""

    def __init__(self, app: App, sources: SettingsSources) -> None:
        self._app = app
        self._sources = sources
        """The last whose settings were valid."""
        self._requested = asyncio.Event()
        self._files = self._files_of(app.settings)
        self._versions = _versions(self._files)
        self._problem = ""
        """Why the last reload failed, if it did."""

    def request(self) -> None:
        self._requested.set()

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as group:
            while True:
                is_news = await self._wait_for_a_reason()
                try:
                    removed = await self._reload()
                except SetupError as error:
                    if is_news or str(error) != self._problem:
                        log("error", "settings not reloaded", reason=str(error))
                    self._problem = str(error)
                    await self._reload_clients()
                except Exception as error:  # the streams in flight must outlive even a bug here
                    log("error", "settings not reloaded", **describe_exception(error))
                else:
                    self._problem = ""
                    group.create_task(self._close_when_unused(removed))

    async def _wait_for_a_reason(self) -> bool:
        """True for a signal or a changed file, and False when it is only time to try again."""
        retry_at = time.monotonic() + _RETRY_SECONDS
        last_seen = self._versions
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._requested.wait()
            seen = await asyncio.to_thread(_versions, self._files)
            # A file that is still changing may be half written.
            has_settled = seen == last_seen
            if self._requested.is_set() or (has_settled and seen != self._versions):
                self._requested.clear()
                self._versions = seen
                return True
            if has_settled and self._problem and time.monotonic() > retry_at:
                return False
            last_seen = seen

    async def _reload(self) -> list[ServedModel]:
        """Returns the models that are no longer served."""
        sources = await asyncio.to_thread(SettingsSources.read, self._sources.file, self._sources.flags)
        read = await asyncio.to_thread(sources.load)
        settings = _updated(self._app.settings, read, _RELOADED)
        self._sources = sources
        self._watch(read)
        removed = await self._app.models.replace(settings)
        self._app.apply(settings)
        log("info", "settings reloaded", models=len(settings.models), client_keys=len(settings.all_client_keys))
        if ignored := [name for name, value in read if value != getattr(settings, name)]:
            log("warning", "settings need a restart", settings=ignored)
        return removed

    async def _reload_clients(self) -> None:
        """A revoked key must stop working even while a model is refused, or the settings file is faulty."""
        # The refusal that led here has been logged already.
        with contextlib.suppress(SetupError):
            current = self._app.settings
            settings = _updated(current, await asyncio.to_thread(self._sources.load), _CLIENT_SETTINGS)
            settings.clients = [_with_served_models(client, current) for client in settings.clients]
            if dict(settings) != dict(current):
                self._app.apply(settings)
                log("info", "clients reloaded", client_keys=len(settings.all_client_keys))

    def _watch(self, settings: Settings) -> None:
        """A file that is new to the watch has no version yet, so it is read once more."""
        self._files = self._files_of(settings)
        self._versions = {file: version for file, version in self._versions.items() if file in self._files}

    def _files_of(self, settings: Settings) -> list[Path]:
        return [self._sources.file, *settings.files] if self._sources.file else settings.files

    async def _close_when_unused(self, models: list[ServedModel]) -> None:
        requests = set(self._app.in_flight)
        while requests:
            await asyncio.sleep(_POLL_SECONDS)
            requests &= self._app.in_flight
        self._app.models.close(models)
        models.clear()
        trim_heap()


def _updated(current: Settings, read: Settings, names: set[str]) -> Settings:
    new = current.model_copy(update={name: getattr(read, name) for name in names})
    # A file that was cut short can look just like one that asks for no keys.
    loses_clients = current.has_clients and not new.has_clients
    if loses_clients or (Keys(current).are_required and not Keys(new).are_required):
        raise SetupError("the new settings would stop asking for keys; if that is meant, restart the proxy")
    return new


def _with_served_models(client: ClientSettings, current: Settings) -> ClientSettings:
    """A client whose list names a refused model keeps its old list, or a failed renaming would lock it out."""
    if set(client.models or ()) <= set(current.model_names):
        return client
    before = next((known for known in current.clients if known.name == client.name), client)
    return client.model_copy(update={"models": before.models})


def _versions(files: list[Path]) -> dict[Path, _FileVersion]:
    versions = {}
    for file in files:
        with contextlib.suppress(OSError):
            status = file.stat()
            versions[file] = _FileVersion(status.st_ino, status.st_ctime_ns, status.st_size)
    return versions
