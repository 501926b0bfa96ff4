"""Carry a box through a video with SAM 2's memory."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import Tensor
from torch.nn.functional import interpolate
from transformers import AttentionInterface, Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel

from builders.media.geometry import Rect
from generate.models.hardware import Hardware
from generate.models.loading import load_strictly, loading
from generate.segment.attention import memory_attention
from generate.segment.sam import tune_hiera
from generate.segment.segmenter import MEAN, STD

CORNERS = [2, 3]  # SAM 2's labels for a box's two points
LEAST_PIECE = 0.2  # of the mask's largest piece; smaller ones are specks, which would stretch the box


@dataclass(frozen=True)
class SamFollower:
    """Frames are stretched to `side` pixels square."""

    model: Any
    side: int
    hardware: Hardware

    @classmethod
    def load(cls, folder: Path, side: int, hardware: Hardware) -> "SamFollower":
        with loading(folder):
            config = Sam2VideoConfig.from_pretrained(folder)
        config.image_size = config.prompt_encoder_config.image_size = side
        config.vision_config.backbone_feature_sizes = [[side // stride] * 2 for stride in (4, 8, 16)]
        config.memory_attention_rope_feat_sizes = [side // 16] * 2
        model = load_strictly(Sam2VideoModel, folder, torch.float32, config=config).to(hardware.device).eval()
        tune_hiera(model.vision_encoder.backbone)
        AttentionInterface.register(memory_attention.__name__, memory_attention)
        for layer in model.memory_attention.layers:
            own = layer.self_attn.config = layer.cross_attn_image.config = copy(config)
            own._attn_implementation_internal = memory_attention.__name__
        return cls(model, side, hardware)

    def follow(self, shots: Iterable[tuple[Image.Image, Rect | None]]) -> Iterator[Rect | None]:
        """The target's box in each frame, or None where it is lost or absent. The first frame's must be given."""
        devices = dict.fromkeys(
            ("inference_device", "inference_state_device", "video_storage_device"), self.hardware.device
        )
        session = Sam2VideoInferenceSession(dtype=torch.float32, **devices)
        target, fitted = session.obj_id_to_idx(1), partial(_fitted, Rect(0, 0, 1, 1), Rect(0, 0, 1, 1))
        for step, (image, given) in enumerate(shots):
            scale = np.tile(np.divide(image.size, self.side), 2)
            if given:
                points = torch.tensor(np.divide(given, scale), dtype=torch.float32).view(1, 1, 2, 2)
                session.add_point_inputs(
                    target, step, {"point_coords": points, "point_labels": torch.tensor([[CORNERS]])}
                )
                session.obj_with_new_inputs = [1]
            extent = self._step(session, step, image)
            found = extent and Rect(*np.multiply(extent, scale).tolist())
            if given and found:
                fitted = partial(_fitted, given, found)
            yield given or (found and fitted(found).inside(image.size))
            self._forget(session, target, step)

    @torch.inference_mode()
    def _step(self, session: Any, step: int, image: Image.Image) -> Rect | None:
        device, dtype = self.hardware.device, self.hardware.dtype
        resized = torch.from_numpy(np.array(image.resize((self.side, self.side), Image.Resampling.BILINEAR)))
        mean, std = torch.tensor([MEAN, STD], device=device)
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            output = self.model(session, frame_idx=step, frame=((resized.to(device) - mean) / std).permute(2, 0, 1))
        return self._extent(output.pred_masks) if output.object_score_logits.item() > 0 else None

    def _extent(self, logits: Tensor) -> Rect | None:
        mask = (interpolate(logits.float(), (self.side, self.side), mode="bilinear")[0, 0] > 0).cpu().numpy()
        pieces, count = ndimage.label(mask)
        if not count:
            return None
        sizes = np.bincount(pieces.ravel())[1:]
        return Rect.of_mask(np.isin(pieces, 1 + np.flatnonzero(sizes >= LEAST_PIECE * sizes.max())))

    def _forget(self, session: Any, target: int, step: int) -> None:
        """The library keeps every frame and mask, though the model reads only the last few."""
        session.processed_frames.clear()
        stale = step - self.model.config.max_object_pointers_in_encoder
        session.output_dict_per_obj[target]["non_cond_frame_outputs"].pop(stale, None)
        session.frames_tracked_per_obj[target].pop(stale, None)


def _fitted(given: Rect, first: Rect, extent: Rect) -> Rect:
    """People draw a box a little around or inside the mask. Later boxes keep the margins of the given one."""
    sides = (first.width, first.height) * 2
    margins = np.clip(np.subtract(given, first) / sides, -0.5, 0.5)
    return Rect(*(extent + margins * ((extent.width, extent.height) * 2)).tolist())
