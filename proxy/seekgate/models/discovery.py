"""Works out everything about a model that the settings leave open, from its engine and its checkpoint."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from seekgate.engines.client import EngineClient, ModelCard
from seekgate.engines.completions import Completions
from seekgate.models.loading import load_checkpoint
from seekgate.settings.schema import ModelSettings, Settings
from seekgate_rewriters import Defaults, Tokenizer
from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.families.profiles import Profile
from seekgate_rewriters.prompt.checks import greeting, tokenizer_sample
from seekgate_rewriters.prompt.encode import encode_prompt
from seekgate_rewriters.types.engine import Prompt


@dataclass(frozen=True)
class LoadedModel:
    engine: Completions
    profile: Profile
    profile_source: str
    tokenizer: Tokenizer
    context_length: int
    defaults: Defaults

    def probe(self) -> Prompt:
        return encode_prompt(self.tokenizer, greeting(self.profile))

    async def tokenizers_agree(self) -> bool | None:
        """None if the engine has no route to ask. It would take another tokenizer's ids without complaint."""
        pieces = tokenizer_sample(self.profile)
        kind, ids = self.engine.kind, self.tokenizer.encode(pieces).tolist()
        body = kind.tokenize_body(self.engine.card.model, "".join(pieces))
        tokens = (await self.engine.backend.request_json(kind.tokenize_path, body))[1].get("tokens")
        # Some engines put a start token in front.
        return ids in (tokens, tokens[1:]) if isinstance(tokens, list) else None


TOKENIZER_FIX = "pass --tokenizer with the files of the checkpoint that the engine serves"


async def discover(backend: EngineClient, card: ModelCard, model: ModelSettings, settings: Settings) -> LoadedModel:
    details = (await backend.request_json(card.kind.details_path))[1] if card.kind.details_path else {}
    reported = (*map(details.get, card.kind.checkpoint_keys), card.root, card.model)
    paths = list(dict.fromkeys(path for path in reported if isinstance(path, str) and path.strip("/.")))

    def load() -> LoadedModel:
        checkpoint = load_checkpoint(model, paths)
        lengths = [length for length in (model.context_length, card.context_length) if length]
        context_length = min(lengths, default=checkpoint.context_length)
        if not context_length:
            raise SetupError("neither the engine nor the checkpoint tells the context length; pass --context-length N")
        profile, tokenizer, defaults = checkpoint.profile, checkpoint.tokenizer, checkpoint.defaults
        source = checkpoint.profile_source
        timeouts = settings.first_token_timeout, settings.idle_timeout
        engine = Completions(backend, card, details, profile.renderer.output_markers(tokenizer.control_ids), timeouts)
        return LoadedModel(engine, profile, source, tokenizer, context_length - card.kind.context_margin, defaults)

    # A thread of its own, so that the tokenizer's tables for that thread go when it ends.
    loader = ThreadPoolExecutor(1, "load")
    try:
        return await asyncio.get_running_loop().run_in_executor(loader, load)
    finally:
        loader.shutdown(wait=False)
