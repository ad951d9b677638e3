"""Frozen networks for objects: OWL-ViT or OWLv2 finds them by name, and SAM outlines them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from harlab.errors import HarlabError
from harlab.nn.backbones.language import Transformer

MAX_PROPOSALS = 256
_PROMPT = "a photo of a {}"
"""A bare name scores about a third as high, and barely above the names of absent objects."""


class Detector(Transformer):
    """Its image half never sees the names, so one pass over a frame serves any of them.

    A proposal is a box with a linear classifier: its logit for a name is
    `scale * (weights @ query) + bias`.
    """

    def _loader(self, config: Any) -> str:
        if config.model_type not in ("owlvit", "owlv2"):
            raise HarlabError(
                f"{self.folder} is a {config.model_type} model. The detector should be OWL-ViT or "
                "OWLv2, such as google/owlv2-base-patch16-ensemble."
            )
        return "AutoModelForZeroShotObjectDetection"

    def _complete(self) -> None:
        from transformers import AutoImageProcessor

        self._processor = AutoImageProcessor.from_pretrained(self.folder, trust_remote_code=False)
        vision = self.model.config.vision_config
        self.side: int = vision.image_size
        self.proposals_a_frame = min(MAX_PROPOSALS, (self.side // vision.patch_size) ** 2)
        self.proposal = np.dtype(
            [
                ("box", "f4", 4),  # left, top, right, bottom, as shares of the picture
                ("scale", "f4"),
                ("bias", "f4"),
                ("weights", "i1", self.model.class_head.dense0.out_features),
            ],
            align=True,
        )

    @torch.inference_mode()
    def proposals(self, image: np.ndarray) -> np.ndarray:
        """The boxes most likely to hold any object, from bytes `[height, width, 3]`."""
        model, head = self.model, self.model.class_head
        pixels = self._processor(Image.fromarray(image), return_tensors="pt")["pixel_values"]
        grid = model.image_embedder(pixels.to(self.device))[0]
        patches = grid.flatten(1, 2)
        centres, sizes = model.box_predictor(patches, grid)[0].chunk(2, -1)
        boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], -1)
        gain = functional.elu(head.logit_scale(patches)[0, :, 0]) + 1
        objectness = bias = head.logit_shift(patches)[0, :, 0] * gain
        if model.config.model_type == "owlv2":  # which pads the picture to a square
            boxes *= max(image.shape[:2]) / boxes.new_tensor(image.shape[1::-1] * 2)
            objectness = model.objectness_predictor(patches)[0]
        directions = functional.normalize(head.dense0(patches)[0], dim=-1)
        step = directions.abs().amax(-1) / 127
        fields = (boxes.clamp(0, 1), gain * step, bias, (directions / step[:, None]).round())
        kept = objectness.topk(self.proposals_a_frame).indices
        proposals = np.zeros(len(kept), self.proposal)
        for name, values in zip(("box", "scale", "bias", "weights"), fields, strict=True):
            proposals[name] = values[kept].cpu().numpy()
        return proposals

    @torch.inference_mode()
    def queries(self, names: Sequence[str]) -> np.ndarray:
        """Unit vectors `[name, width]`."""
        prompts = [_PROMPT.format(name.replace("_", " ")) for name in names]
        limit = self.model.config.text_config.max_position_embeddings
        for name, ids in zip(names, self.tokenizer(prompts)["input_ids"], strict=True):
            if len(ids) > limit:
                raise HarlabError(
                    f"The name {name!r} is too long for the detector. Use a few English words."
                )
        tokens = self.tokenizer(prompts, padding=True, return_tensors="pt").to(self.device)
        clip = getattr(self.model, self.model.config.model_type)
        pooled = clip.text_model(tokens["input_ids"], tokens["attention_mask"]).pooler_output
        return functional.normalize(clip.text_projection(pooled), dim=-1).cpu().numpy()


def scores_of(proposals: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """`[proposal, name]`, from 0 to 1."""
    logits = proposals["scale"][:, None] * (proposals["weights"] @ queries.T)
    return torch.from_numpy(logits + proposals["bias"][:, None]).sigmoid().numpy()


class Segmenter(Transformer):
    """SAM or SAM 2, prompted with boxes."""

    HAS_TOKENIZER = False

    def _loader(self, config: Any) -> str:
        return "Sam2Model" if config.model_type.startswith("sam2") else "SamModel"

    def _complete(self) -> None:
        import transformers

        kind = getattr(transformers, type(self.model).__name__.replace("Model", "Processor"))
        self._processor = kind.from_pretrained(self.folder, trust_remote_code=False)

    @torch.inference_mode()
    def masks(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """Booleans `[box, height, width]`. Boxes are shares of the picture."""
        corners = (boxes * np.tile(image.shape[1::-1], 2)).tolist()
        inputs = self._processor(Image.fromarray(image), input_boxes=[corners], return_tensors="pt")
        sizes = [inputs[key] for key in ("original_sizes", "reshaped_input_sizes") if key in inputs]
        logits = self.model(
            pixel_values=inputs["pixel_values"].to(self.device),
            input_boxes=inputs["input_boxes"].float().to(self.device),
            multimask_output=False,
        ).pred_masks
        return self._processor.post_process_masks(logits.cpu(), *sizes)[0][:, 0].numpy()
