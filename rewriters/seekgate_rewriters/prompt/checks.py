"""Checks of a profile against its tokenizer and settings, and the prompts with which an engine is checked."""

from seekgate_rewriters.errors import BadRequestError, SetupError
from seekgate_rewriters.families.profiles import Profile
from seekgate_rewriters.prompt.plan import make_plan
from seekgate_rewriters.prompt.tokenizer import Tokenizer
from seekgate_rewriters.types.conversation import Message
from seekgate_rewriters.types.request import Defaults, Request


def check_markers(profile: Profile, tokenizer: Tokenizer) -> None:
    if missing := [marker for marker in profile.renderer.markers if marker not in tokenizer.control_ids]:
        raise SetupError(
            f"the tokenizer has no {missing[0]} token, so it is not that of a {profile.name} checkpoint; "
            "check --profile and --tokenizer"
        )


def check_defaults(profile: Profile, defaults: Defaults) -> None:
    try:
        make_plan(Request(messages=[Message("user", "Hello")], thinking=True), profile, defaults)
    except BadRequestError as error:
        raise SetupError(f"the {profile.name} profile cannot render a request with these settings: {error}") from None


def greeting(profile: Profile) -> list[str]:
    """A short prompt that ends where the answer starts."""
    return make_plan(Request(messages=[Message("user", "Hello")], thinking=False), profile, Defaults()).pieces()


def tokenizer_sample(profile: Profile) -> list[str]:
    return [*greeting(profile), *profile.renderer.markers, "Two tokenizers must agree:\n\n  naïve 12345 杭州 f(x)."]
