"""SGLang."""

import codecs
import re
from functools import cached_property

from seekgate.engines.kinds.kind import EngineKind, OptionRules, OwnRoute
from seekgate.engines.routes.completions import CompletionsDecoder, completions_route
from seekgate.engines.routes.grammars import response_format
from seekgate.engines.routes.logprobs import token_logprob
from seekgate.engines.routes.route import Fields
from seekgate.engines.routes.sglang_generate import SGLANG_GENERATE, sampling_constraint
from seekgate_rewriters.types.constraint import CallGrammar, Constraint, JsonSchema
from seekgate_rewriters.types.events import Logprob

_LATIN_1 = re.compile(r"[\x00-\x7f]*[\x80-\xff][\x00-\xff]*")
# A control character, or a UTF-8 lead byte before a continuation byte: no word in a Latin script has either.
_NEVER_IN_WORDS = re.compile(r"[\x80-\x9f]|[\xc2-\xf4][\xa0-\xbf]")


class _Decoder(CompletionsDecoder):
    """Undoes the spelling of a partial character as Latin-1, in which the byte E9 looks like the letter é."""

    @cached_property
    def _characters(self) -> codecs.IncrementalDecoder:
        return codecs.getincrementaldecoder("utf-8")("replace")

    def _mend(self, logprobs: list[Logprob], text: str) -> list[Logprob]:
        return [self._mend_chosen(token, text) for token in logprobs]

    def _mend_chosen(self, chosen: Logprob, text: str) -> Logprob:
        unfinished_character, _ = self._characters.getstate()
        is_partial = _LATIN_1.fullmatch(chosen.token) and (unfinished_character or chosen.token not in text)
        utf8 = chosen.token.encode("latin-1" if is_partial else "utf-8")
        self._characters.decode(utf8)
        alternatives = [
            token_logprob(utf8 if other.token == chosen.token else _by_its_looks(other.token), other.logprob)
            for other in chosen.alternatives
        ]
        return token_logprob(utf8, chosen.logprob, tuple(alternatives))


def _by_its_looks(token: str) -> str | bytes:
    """A token that was not chosen has no decoded text to be compared with."""
    return token.encode("latin-1") if _LATIN_1.fullmatch(token) and _NEVER_IN_WORDS.search(token) else token


def _constrain(constraint: Constraint) -> Fields:
    if isinstance(constraint, JsonSchema | CallGrammar):
        return response_format(constraint)
    return sampling_constraint(constraint)


def _option_rules(details: Fields) -> OptionRules:
    has_priorities = details.get("enable_priority_scheduling")

    def rank(priority: int) -> Fields:
        if details.get("abort_on_priority_when_disabled") and not has_priorities:
            return {}
        return {"priority": priority if details.get("schedule_low_priority_values_first") else -priority}

    if details.get("enable_deterministic_inference"):
        refused = {"min_p": "SGLang cannot apply it when started with --enable-deterministic-inference"}
    else:
        refused = {"seed": "SGLang ignores a seed unless it is started with --enable-deterministic-inference"}
    return OptionRules(
        # A request without a priority would rank behind every request that has one.
        defaults=rank(0) if has_priorities else {},
        renamed={"top_k": lambda top_k: {"top_k": top_k or -1}, "priority": rank},
        refused=refused,
    )


SGLANG = EngineKind(
    name="sglang",
    owned_by="sglang",
    details_path="/server_info",
    checkpoint_keys=("tokenizer_path", "model_path"),
    # Under the adapter's bare name, the base model answers.
    adapter_name="{base}:{adapter}",
    completions=completions_route(lambda request, target: {"skip_special_tokens": False}, _constrain, _Decoder),
    own_route=OwnRoute(
        route=SGLANG_GENERATE,
        used_for="images",
        fix="let requests reach SGLang's /generate",
        image_fix="start SGLang with the model's vision tower, and let requests reach its /generate",
    ),
    option_rules=_option_rules,
    # It refuses to clamp max_tokens, and speculative decoding reserves a few tokens more.
    context_margin=64,
    overflow="(exceed|longer than).{0,40}(context|allowed) length",
    image_refusal="(?i)while loading (image|multimodal|data)|decode image",
    image_limit=r"Image count \d+ exceeds limit (\d{1,9})",
    constraint_fix="start SGLang with --grammar-backend xgrammar",
)
