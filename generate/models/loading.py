"""Load a transformers model with every weight in place, or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers.utils import logging

from builders.common.errors import Refusal


@contextmanager
def loading(folder: Path) -> Iterator[None]:
    """Silence the library's reports, and turn its failures into a message."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        raise Refusal(f"Cannot load the model in {folder}: {str(error).strip()[:600]}") from None


def load_strictly(model_class: Any, folder: Path, dtype: torch.dtype, **options: Any) -> Any:
    """transformers fills missing weights with random ones, whose text would pass for real."""
    with loading(folder):
        model, info = model_class.from_pretrained(folder, dtype=dtype, output_loading_info=True, **options)
    if missing := sorted(key for key in info["missing_keys"] if ".pooler." not in key):  # captioners use no pooler
        raise Refusal(f"{folder} lacks {len(missing)} weights, such as {missing[0]}. Download it again.")
    return model
