"""`Captioner`: a sentence for every window, retrieved or written (OpenMarcie, sections 12, 15)."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor
from torch.nn import functional

from harlab.data.batches import Batch
from harlab.data.captions import NULL_SENTENCE
from harlab.data.module import WindowDataModule
from harlab.data.spec import DataRequirements, LanguageModelSpec, Spec
from harlab.inference.decoding import Outputs, TimelineRow, joined
from harlab.models.supervised import PanelSettings, PanelTask, blend, labelled
from harlab.models.task import tally
from harlab.models.text import TextSettings, TextTask
from harlab.nn.backbones import frozen
from harlab.nn.backbones.language import CausalModel
from harlab.nn.caption_decoder import CaptionDecoder, tokenise
from harlab.nn.encoders.base import no_autocast
from harlab.nn.network import Encoding
from harlab.progress import with_progress
from harlab.recording import NULL

INVERSION_NOISE = 0.3
"""A predicted embedding is never exact, so the inverter learns from ones this far off."""
_WRITTEN_AT_ONCE = 32


class CaptionerSettings(TextSettings, PanelSettings):
    language_model: str | None = None
    prompt: Literal["embedding", "tokens"] = "embedding"
    sentences_per_step: PositiveInt = 8

    @model_validator(mode="after")
    def _has_targets(self) -> "CaptionerSettings":
        if not self.text_encoder:
            raise ValueError("a captioner needs a text_encoder")
        return self


def writing_for(name: str, sentences: Sequence[str]) -> LanguageModelSpec:
    name = frozen.lasting_name(name)
    language = frozen.load(CausalModel, name)
    tokens = tokenise(language, sentences)
    return LanguageModelSpec(
        name=name,
        sha256=language.sha256,
        width=language.table.shape[1],
        vocabulary=tuple(tokens[tokens >= 0].unique().tolist()),
        slots=tokens.shape[1] - 1,
    )


def blurred(points: Tensor) -> Tensor:
    """Directions, as a model might predict them."""
    noise = torch.randn_like(points) * torch.rand_like(points[:, :1]) * points.shape[1] ** -0.5
    return functional.normalize(points, dim=-1) + 2 * INVERSION_NOISE * noise


def _spoken(texts: Sequence[str]) -> list[str]:
    return [NULL_SENTENCE if text == NULL else text for text in texts]


class Captioner(TextTask, PanelTask):
    """Regresses the caption's embedding with MSE.

    Its output is a point in the space of the training captions, followed by the sensor tokens where
    those prompt a language model.
    """

    NAME, SETTINGS, COLUMN = "captioner", CaptionerSettings, "text"
    settings: CaptionerSettings
    tokens: Tensor

    @property
    def requirements(self) -> DataRequirements:
        return super().requirements._replace(targets="captions")

    def _spec_for(self, data: WindowDataModule) -> Spec:
        spec, name = super()._spec_for(data), self.settings.language_model
        writing = name and writing_for(name, _spoken(spec.classes))
        return spec.model_copy(update={"language_model": writing})

    def _add_heads(self) -> None:
        assert self.spec.text_encoder
        axes = min(self.spec.text_encoder.width, len(self.spec.classes))
        self._add_space(axes)
        self._add_panels(axes)
        self.writer = None
        if writing := self.spec.language_model:
            prompt = axes
            if self.settings.prompt == "tokens":
                prompt = self.settings.width * (1 + len(self.network.branches))
                self.size += prompt
            self.writer = CaptionDecoder(prompt, writing.slots, writing.vocabulary, writing.width)
        self.register_buffer("tokens", torch.empty(0), persistent=False)

    def _language(self) -> CausalModel:
        writing = self.spec.language_model
        assert writing
        return frozen.load(CausalModel, writing.name, writing.sha256).to(self.device)

    def _attach(self, data: WindowDataModule, new: bool) -> None:
        super()._attach(data, new)
        if writing := self.spec.language_model:
            self.tokens = tokenise(self._language(), _spoken(data.targets.names), writing.slots)

    def _sensor_tokens(self, encoding: Encoding, fused: Tensor) -> Tensor:
        streams = torch.stack([own.sum(2) for own in encoding.tokens], 2)
        return torch.cat([fused, (streams * encoding.present[..., None]).flatten(2)], -1)

    def answer(self, encoding: Encoding) -> Tensor:
        fused = self.network.together(encoding)
        points = blend(self._panels(encoding, fused))
        if self.size == points.shape[-1]:
            return points
        return torch.cat([points, self._sensor_tokens(encoding, fused)], -1)

    def losses(self, batch: Batch) -> Tensor:
        encoding = self.network(batch.inputs, batch.present)
        fused = self.network.together(encoding)
        losses = self._panel_losses(self._panels(encoding, fused), batch.target)
        if not self.writer:
            return losses
        index, known = batch.target.flatten().clamp(min=0), labelled(batch.target).flatten()
        if self.settings.prompt == "tokens":
            prompts = self._sensor_tokens(encoding, fused).flatten(0, 1)
        else:
            prompts = blurred(self.space(self.targets[index]))
        tokens, count = self.tokens[index], min(len(index), self.settings.sentences_per_step)
        few = (torch.rand(len(index), device=index.device) + known).topk(count).indices
        slots = self.writer.slot_losses(prompts, tokens)
        text = self.writer.text_losses(prompts[few], tokens[few], self._language())
        means = [
            (own * counted).sum() / counted.sum().clamp(min=1)
            for own, counted in ((slots, known), (text, known[few]))
        ]
        return torch.cat([losses, torch.stack(means)])

    def _losses(self, opinions: Tensor, target: Tensor) -> Tensor:
        with no_autocast(target):
            return (opinions - self.space(self.targets[target])[:, :, None]).square().sum(-1)

    _errors = _losses

    def _measure(self, blended: Tensor, target: Tensor) -> dict[str, Tensor]:
        cosine = functional.cosine_similarity(
            self.space.embeddings(blended), self.targets[target], -1
        )
        return {"cosine": tally(cosine, labelled(target))}

    def points(self, outputs: Outputs) -> np.ndarray:
        return outputs.values[:, : self.head.out_features]

    def rows(
        self, outputs: Sequence[Outputs], choices: Mapping[str, str] | None
    ) -> list[list[TimelineRow]]:
        """Retrieval finds where captions change; a language model then words each stretch anew."""
        found = super().rows(outputs, choices)
        if choices or not self.writer:
            return found
        columns = slice(-self.writer.inputs, None)
        stretches = [
            (rows, place, own.values[own.during(row.start, row.end), columns].mean(0))
            for own, rows in zip(outputs, found, strict=True)
            for place, row in enumerate(rows)
            if row.name != NULL
        ]
        self.eval()
        for first in with_progress(range(0, len(stretches), _WRITTEN_AT_ONCE), "Writing"):
            some = stretches[first : first + _WRITTEN_AT_ONCE]
            prompts = torch.from_numpy(np.stack([mean for *_, mean in some])).to(self.device)
            texts = self.writer.write(prompts, self._language())
            for (rows, place, _), text in zip(some, texts, strict=True):
                # An empty answer leaves the retrieved caption in place.
                wording = NULL if text == NULL_SENTENCE else text or rows[place].name
                rows[place] = rows[place]._replace(name=wording)
        return [joined(rows) for rows in found]
