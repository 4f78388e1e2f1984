"""The engines that seekgate knows. A new engine is a module here, and an entry in `KINDS`."""

from seekgate.engines.kinds.llama_cpp import LLAMA_CPP
from seekgate.engines.kinds.sglang import SGLANG
from seekgate.engines.kinds.tensorrt_llm import TENSORRT_LLM
from seekgate.engines.kinds.vllm import VLLM

KINDS = {kind.name: kind for kind in (VLLM, SGLANG, TENSORRT_LLM, LLAMA_CPP)}
