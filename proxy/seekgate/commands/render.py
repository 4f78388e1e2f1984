"""`seekgate render`: the prompt for a request, as the engine would get it."""

import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from seekgate.settings.validation import choose
from seekgate_rewriters import APIS, PROFILES, Cache, Defaults, Tokenizer, make_plan
from seekgate_rewriters.errors import BadRequestError, SetupError
from seekgate_rewriters.families.profile import Profile
from seekgate_rewriters.prompt.encode import encode_prompt
from seekgate_rewriters.prompt.plan import Plan
from seekgate_rewriters.types.marker import Marker

_TERMINAL_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class _Model:
    profile: Profile
    defaults: Defaults = field(default_factory=Defaults)
    tokenizer: Tokenizer | None = None


def render_request(body: bytes, api_name: str, config: Path | None, flags: dict[str, Any]) -> None:
    """A flag whose value is None was not given."""
    try:
        api = APIS[choose(APIS, api_name)]
    except ValueError as error:
        raise SetupError(str(error)) from None
    request = api.read(body, Cache(0))
    model = _find_model(config, flags, request.model)
    try:
        plan = make_plan(request, model.profile, model.defaults)
    except BadRequestError as error:
        raise api.reword(error) from None
    pieces = plan.pieces()
    if sys.stdout.isatty():
        show_prompt(Console(), pieces)
    else:
        sys.stdout.buffer.write("".join(pieces).encode())
        sys.stdout.flush()
    print(_summary(model, plan, pieces), file=sys.stderr)


def show_prompt(console: Console, pieces: list[str]) -> None:
    text = Text()
    for piece in pieces:
        visible = _TERMINAL_CONTROL.sub(lambda control: ascii(control[0])[1:-1], piece)
        text.append(visible, "bold magenta" if type(piece) is Marker else None)
    console.print(text, soft_wrap=True)


def _find_model(config: Path | None, flags: dict[str, Any], model_name: str) -> _Model:
    given = {name for name, value in flags.items() if value is not None}
    has_variables = any(name.startswith("SEEKGATE_") for name in os.environ)
    if given == {"profile"} and flags["profile"] in PROFILES and not (config or has_variables):
        return _Model(PROFILES[flags["profile"]])
    # These are slow to import, and a profile alone needs neither.
    from seekgate.models.loading import check_output_grammar, load_checkpoint
    from seekgate.settings.sources import load_model_settings

    settings = load_model_settings(config, flags, model_name)
    if settings.tokenizer:
        loaded = load_checkpoint(settings, [settings.backend_model] if settings.backend_model else [])
        return _Model(loaded.profile, loaded.defaults, loaded.tokenizer)
    if settings.profile not in PROFILES:
        raise SetupError(f"pass --tokenizer FOLDER_OR_HUB_ID, or --profile with one of: {', '.join(PROFILES)}")
    check_output_grammar(settings.output_grammar, settings.profile)
    return _Model(PROFILES[settings.profile], settings.defaults.for_rewriters())


def _summary(model: _Model, plan: Plan, pieces: list[str]) -> str:
    markers = sum(type(piece) is Marker for piece in pieces)
    if model.tokenizer:
        count = f"{encode_prompt(model.tokenizer, pieces, plan.images).length} tokens, of which {markers} markers"
    else:
        count = f"pass --tokenizer to count tokens; {markers} markers"
    rewrites = f"; rewrites: {', '.join(sorted(plan.rewrites))}" if plan.rewrites else ""
    return f"{model.profile.name}: {count}{rewrites}"
