"""Checks of a profile against its tokenizer and settings, and the prompts with which an engine is checked."""

from seekgate_rewriters.errors import BadRequestError, SetupError
from seekgate_rewriters.families.profile import Profile
from seekgate_rewriters.prompt.encode import encode_prompt
from seekgate_rewriters.prompt.plan import Plan, make_plan
from seekgate_rewriters.prompt.tokenizer import Tokenizer
from seekgate_rewriters.types.conversation import Attachment, Message
from seekgate_rewriters.types.engine import Prompt
from seekgate_rewriters.types.request import Defaults, Request

_ONE_PIXEL_PNG = b"iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4//8/AAX+Av4N70a4AAAAAElFTkSuQmCC"
# Each edge of a message is where a tokenizer's flags could make a difference.
_EDGY_TEXTS = ("word", " two words ", "\n\nlines\n\n")


def check_markers(profile: Profile, tokenizer: Tokenizer) -> None:
    if missing := [marker for marker in profile.renderer.markers if marker not in tokenizer.control_ids]:
        raise SetupError(
            f"the tokenizer has no {missing[0]} token, so it is not that of a {profile.name} checkpoint; "
            "check --profile and --tokenizer"
        )


def check_encoding(profile: Profile, tokenizer: Tokenizer) -> None:
    """A prompt is encoded in units, with its markers apart. That must give the ids of the whole text."""
    for text in _EDGY_TEXTS:
        plan = _plan(profile, [Message("user", text), Message("assistant", text), Message("user", text)])
        groups = [*(unit.render() for unit in plan.units), plan.first_tail]
        in_units = [id for pieces in groups for id in tokenizer.encode(pieces)]
        if in_units != list(tokenizer.encode_output("".join(plan.pieces()))):
            raise SetupError(
                "this tokenizer's control tokens depend on the text around them, so seekgate cannot give its ids; "
                "check the `single_word`, `normalized`, `lstrip` and `rstrip` flags of its added tokens"
            )


def check_defaults(profile: Profile, defaults: Defaults) -> None:
    try:
        make_plan(Request(messages=[Message("user", "Hello")], thinking=True), profile, defaults)
    except BadRequestError as error:
        raise SetupError(f"the {profile.name} profile cannot render a request with these settings: {error}") from None


def greeting(profile: Profile) -> list[str]:
    """A short prompt that ends where the answer starts."""
    return _plan(profile, [Message("user", "Hello")]).pieces()


def image_probe(profile: Profile, tokenizer: Tokenizer) -> Prompt:
    """A short prompt with an image of one pixel. The profile must have vision."""
    plan = _plan(profile, [Message("user", ("Hello", Attachment("Image", _ONE_PIXEL_PNG)))])
    return encode_prompt(tokenizer, plan.pieces(), plan.images)


def tokenizer_sample(profile: Profile) -> list[str]:
    return [*greeting(profile), *profile.renderer.markers, "Two tokenizers must agree:\n\n  naïve 12345 杭州 f(x)."]


def _plan(profile: Profile, messages: list[Message]) -> Plan:
    return make_plan(Request(messages=messages, thinking=False), profile, Defaults())
