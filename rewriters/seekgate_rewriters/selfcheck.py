"""What is done with a profile before it serves: checks against its tokenizer, its settings and an engine."""

from seekgate_rewriters.conversation import Message
from seekgate_rewriters.errors import BadRequestError, SetupError
from seekgate_rewriters.markers import OUTPUT_MARKERS
from seekgate_rewriters.parsing.grammar import call_states, prose_states
from seekgate_rewriters.plan import make_plan
from seekgate_rewriters.profiles import Profile
from seekgate_rewriters.request import Defaults, Request
from seekgate_rewriters.vocabulary import Vocabulary


def check_markers(profile: Profile, vocabulary: Vocabulary) -> None:
    if missing := [marker for marker in profile.format.markers if marker not in vocabulary.control_ids]:
        raise SetupError(
            f"the tokenizer has no {missing[0]} token, so it is not that of a {profile.name} checkpoint; "
            "check --profile and --tokenizer"
        )


def check_defaults(profile: Profile, defaults: Defaults) -> None:
    try:
        make_plan(Request(messages=[Message("user", "Hello")], thinking=True), profile, defaults)
    except BadRequestError as error:
        raise SetupError(f"the {profile.name} profile cannot render a request with these settings: {error}") from None


def compile_grammar(profile: Profile) -> None:
    """Otherwise the first call would pause every stream while its patterns compile."""
    syntax, end_of_turn = profile.format.call_syntax, profile.format.end_of_turn
    prose_states(None, end_of_turn)
    if syntax:
        prose_states(syntax, end_of_turn)
        call_states(syntax, end_of_turn)


def output_markers(profile: Profile, vocabulary: Vocabulary) -> list[str]:
    """The tokens that the parser needs the engine to leave in the text."""
    markers = profile.format.markers or vocabulary.control_ids
    return [str(marker) for marker in OUTPUT_MARKERS if marker in markers]


def greeting(profile: Profile) -> list[str]:
    """A short prompt that ends where the answer starts."""
    return make_plan(Request(messages=[Message("user", "Hello")], thinking=False), profile, Defaults()).pieces()


def tokenizer_sample(profile: Profile) -> list[str]:
    return [*greeting(profile), *profile.format.markers, "Two tokenizers must agree:\n\n  naïve 12345 杭州 f(x)."]
