"""The command line. Each command imports what it needs, so that none waits for another's libraries."""

import contextlib
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer
import uvloop

from seekgate_rewriters import APIS
from seekgate_rewriters.errors import RequestError, SetupError
from seekgate_rewriters.families.profiles import OUTPUT_GRAMMARS, PROFILE_NAMES

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _option(text: str, metavar: str, **rest: Any) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False, **rest)


Config = Annotated[Path | None, _option("A YAML settings file.", "FILE", envvar="SEEKGATE_CONFIG")]
Backend = Annotated[str | None, _option("The engine's address, such as http://127.0.0.1:8000.", "URL")]
BackendModel = Annotated[str | None, _option("Which model, if the engine lists several.", "ID")]
Engine = Annotated[str | None, _option("The kind of engine, if it is not recognised.", "KIND")]
Profile = Annotated[str | None, _option(f"The prompt format: {', '.join(PROFILE_NAMES)}.", "NAME")]
Tokenizer = Annotated[str | None, _option("The checkpoint's folder, or its Hugging Face id.", "SOURCE")]
Revision = Annotated[str | None, _option("The checkpoint's branch, tag or commit on the hub.", "NAME")]
ContextLength = Annotated[int | None, _option("The context length, if the engine does not report it.", "N")]
Grammar = Annotated[str | None, _option(f"The template profile's call markup: {', '.join(OUTPUT_GRAMMARS)}.", "NAME")]


@contextlib.contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except (SetupError, RequestError) as error:
        print(f"seekgate: {error}", file=sys.stderr)
        raise typer.Exit(2) from None


def _flags(context: typer.Context, *others: str) -> dict[str, Any]:
    """The command's options that are settings."""
    return {name: value for name, value in context.params.items() if name not in ("config", *others)}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"seekgate {version('seekgate')}")
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Exact prompts in, parsed tool calls out, in front of the engine that you already run."""


@app.command()
def serve(
    context: typer.Context,
    backend: Backend = None,
    profile: Profile = None,
    tokenizer: Tokenizer = None,
    revision: Revision = None,
    host: Annotated[str | None, _option("The address to listen on. Default: 127.0.0.1.", "ADDRESS")] = None,
    port: Annotated[int | None, _option("Default: 8080.", "N")] = None,
    config: Config = None,
    name: Annotated[str | None, _option("The model's name for clients. Default: the engine's.", "TEXT")] = None,
    engine: Engine = None,
    backend_model: BackendModel = None,
    context_length: ContextLength = None,
    output_grammar: Grammar = None,
    metrics_port: Annotated[int | None, _option("Serve /metrics on this port instead.", "N")] = None,
    inspector_port: Annotated[int | None, _option("Serve the inspector on this port.", "N")] = None,
) -> None:
    """Run the proxy."""
    from seekgate.process import prepare_process
    from seekgate.server.lifecycle import serve
    from seekgate.settings.sources import SettingsSources
    from seekgate.telemetry.logs import configure_logs

    prepare_process()
    with _reporting_errors():
        sources = SettingsSources.read(config, _flags(context))
        settings = sources.load()
        configure_logs(settings.log_level)
        uvloop.run(serve(settings, sources))


@app.command()
def doctor(
    context: typer.Context,
    backend: Backend = None,
    profile: Profile = None,
    tokenizer: Tokenizer = None,
    revision: Revision = None,
    config: Config = None,
    engine: Engine = None,
    backend_model: BackendModel = None,
    context_length: ContextLength = None,
    output_grammar: Grammar = None,
) -> None:
    """Check an engine, and say how to fix what is wrong."""
    from seekgate.commands.doctor import doctor
    from seekgate.settings.sources import load_settings
    from seekgate.telemetry.logs import configure_logs

    with _reporting_errors():
        settings = load_settings(config, _flags(context))
        configure_logs(settings.log_level)
        healthy = uvloop.run(doctor(settings))
    raise typer.Exit(0 if healthy else 1)


@app.command()
def render(
    context: typer.Context,
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="A request's JSON body; - is standard input.")] = "-",  # type: ignore[assignment]
    profile: Profile = None,
    tokenizer: Tokenizer = None,
    revision: Revision = None,
    config: Config = None,
    api: Annotated[str, typer.Option(help=f"The request's API: {', '.join(APIS)}.")] = "chat",
    output_grammar: Grammar = None,
) -> None:
    """Show the prompt for a request."""
    from seekgate.commands.render import render_request

    with _reporting_errors():
        render_request(file.read(), api, config, _flags(context, "file", "api"))


@app.command()
def demo(port: Annotated[int, typer.Option(min=0, max=65535, help="The port to serve on.")] = 8080) -> None:
    """Try the proxy in front of a scripted engine: no GPU, network or download."""
    from seekgate.commands.demo.command import demo
    from seekgate.process import prepare_process
    from seekgate.telemetry.logs import configure_logs

    prepare_process()
    configure_logs("warning")
    with _reporting_errors():
        uvloop.run(demo(port))
