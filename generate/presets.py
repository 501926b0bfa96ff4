"""From a command's options to the recipe of a run."""

from dataclasses import dataclass

from builders.store.recipe import Precision, Prompt, Recipe, Sampling
from generate.describe.osprey import config as osprey
from generate.models.memory import MemoryNeed
from generate.models.sources import Source, read_config, resolve

PRESETS = {
    "paper": ("facebook/sam-vit-base", osprey.HUB_ID),
    "small": ("facebook/sam2.1-hiera-tiny", "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"),
}
CHAT_PROMPTS = (
    Prompt(question="Write a short caption for the object in the center.", start="A", max_new_tokens=32),
    Prompt(
        question="Write a detailed caption for the object in the center.",
        start="A",
        min_new_tokens=24,
        max_new_tokens=112,
    ),
)


@dataclass(frozen=True)
class Options:
    """What the user asked for. Models are Hub ids or paths; without a precision, the hardware decides."""

    segmenter: str
    describer: str
    every: int = 100
    seed: int = 0
    precision: Precision | None = None


@dataclass(frozen=True)
class Setup:
    """A recipe, and where its models are."""

    recipe: Recipe
    segmenter: Source
    describer: Source


def memory_need(describer: str | Source) -> MemoryNeed | None:
    """Of a describer so large that it is worth checking. The published Osprey's is known without a download."""
    if describer == osprey.HUB_ID:
        return osprey.memory_need(osprey.CONFIG_7B)
    folder = (resolve(describer) if isinstance(describer, str) else describer).folder(weights=False)
    return osprey.memory_need(read_config(folder)) if osprey.is_osprey(folder) else None


def prepare(options: Options, stored: Recipe | None, precision: Precision) -> Setup:
    """What the user leaves open is taken from the `stored` recipe, so that resuming needs no network or torch."""
    segmenter = resolve(options.segmenter, stored.segmenter if stored else None)
    describer = resolve(options.describer, stored.describer if stored else None)
    if stored and stored.describer == describer.model:
        prompts, sampling = (stored.concise, stored.detailed), stored.sampling
    elif osprey.is_osprey(folder := describer.folder(weights=False)):
        prompts, sampling = osprey.PROMPTS, osprey.sampling(folder)
    else:
        prompts, sampling = CHAT_PROMPTS, Sampling()
    recipe = Recipe(
        segmenter=segmenter.model,
        describer=describer.model,
        concise=prompts[0],
        detailed=prompts[1],
        sampling=sampling,
        every=options.every,
        seed=options.seed,
        precision=precision,
    )
    return Setup(recipe, segmenter, describer)
