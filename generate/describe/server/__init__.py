"""A model on any OpenAI-compatible server: vLLM, SGLang, Ollama, llama.cpp, `transformers serve`."""

from builders.store.recipe import Recipe
from generate.describe.entry import Entry, prompt_only_defaults, refuse_keys
from generate.models.sources import Source
from generate.target import Describer


def _load(source: Source, recipe: Recipe, _hardware: object) -> Describer:
    from generate.describe.server.client import Client
    from generate.describe.server.describer import ServerDescriber

    assert source.server is not None
    return ServerDescriber.connect(Client(source.server, source.name), recipe)


ENTRY = Entry(
    detect=lambda source: source.server is not None,
    defaults=prompt_only_defaults,
    load=_load,
    check=lambda recipe: refuse_keys(recipe, "A server", "start", "min_new_tokens"),
)
