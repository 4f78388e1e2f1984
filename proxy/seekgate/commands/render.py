"""`seekgate render`: the prompt for a request, as the engine would get it."""

import re
import sys

from rich.console import Console
from rich.text import Text

from seekgate.models.hub import load_tokenizer, open_checkpoint
from seekgate.settings.validation import check_output_grammar, choose
from seekgate_rewriters import APIS, PROFILES, Cache, Defaults, make_plan
from seekgate_rewriters.errors import BadRequestError, SetupError
from seekgate_rewriters.families.profiles import OUTPUT_GRAMMARS, PROFILE_NAMES
from seekgate_rewriters.prompt.checks import check_markers
from seekgate_rewriters.types.marker import Marker

_TERMINAL_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def render(body: bytes, api: str, profile_name: str | None, source: str | None, output_grammar: str) -> None:
    try:
        api, output_grammar = choose(APIS, api), choose(OUTPUT_GRAMMARS, output_grammar)
        profile_name = profile_name and choose(PROFILE_NAMES, profile_name)
        check_output_grammar(output_grammar, profile_name)
    except ValueError as error:
        raise SetupError(str(error)) from None
    request = APIS[api].read(body, Cache(0))
    tokenizer = None
    if source:
        checkpoint = open_checkpoint(source)
        profile = checkpoint.profile(profile_name or checkpoint.detect([source])[0], output_grammar)
        tokenizer = load_tokenizer(checkpoint)
        check_markers(profile, tokenizer)
    elif profile_name in PROFILES:
        profile = PROFILES[profile_name]
    else:
        raise SetupError(f"pass --tokenizer FOLDER_OR_HUB_ID, or --profile with one of: {', '.join(PROFILES)}")
    try:
        plan = make_plan(request, profile, Defaults())
    except BadRequestError as error:
        raise APIS[api].reword(error) from None
    pieces = plan.pieces()
    if sys.stdout.isatty():
        show_prompt(Console(), pieces)
    else:
        sys.stdout.buffer.write("".join(pieces).encode())
        sys.stdout.flush()
    markers = sum(type(piece) is Marker for piece in pieces)
    count = f"{len(tokenizer.encode(pieces))} tokens, of which" if tokenizer else "pass --tokenizer to count tokens;"
    rewrites = f"; rewrites: {', '.join(sorted(plan.rewrites))}" if plan.rewrites else ""
    print(f"{profile.name}: {count} {markers} markers{rewrites}", file=sys.stderr)


def show_prompt(console: Console, pieces: list[str]) -> None:
    text = Text()
    for piece in pieces:
        visible = _TERMINAL_CONTROL.sub(lambda control: ascii(control[0])[1:-1], piece)
        text.append(visible, "bold magenta" if type(piece) is Marker else None)
    console.print(text, soft_wrap=True)
