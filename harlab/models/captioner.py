"""`Captioner`: a sentence for every window, retrieved or written (OpenMarcie, sections 12, 15)."""

from __future__ import annotations  # `help()` then shows the short names of types

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from harlab.data.batches import Batch
from harlab.data.captions import NULL_SENTENCE
from harlab.data.spec import DataRequirements, LanguageModelSpec, Spec
from harlab.errors import HarlabError
from harlab.models.arguments import settings_among
from harlab.models.pretrained import Source
from harlab.models.recogniser import SpecLike
from harlab.models.settings import (
    CaptionerSettings,
    Features,
    Initialisation,
    Prompt,
    Schedule,
    Tuning,
)
from harlab.models.supervised import SupervisedTask, blend, labelled
from harlab.models.task import sum_and_count
from harlab.models.text import TextTask
from harlab.nn import hardware
from harlab.nn.backbones import frozen
from harlab.nn.backbones.language import CausalModel
from harlab.nn.caption_decoder import CaptionDecoder, tokenise
from harlab.nn.modes import evaluating
from harlab.nn.network import Encoding
from harlab.nn.parts import Part
from harlab.recording import NULL

DEFAULT = CaptionerSettings()
INVERSION_NOISE = 0.3
"""A predicted embedding is never exact, so the decoder learns from ones this far off."""


def language_model_spec(name: str, sentences: Sequence[str]) -> LanguageModelSpec:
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


def with_noise(points: Tensor) -> Tensor:
    """Their directions, about as inexact as a model would predict them."""
    noise = torch.randn_like(points) * torch.rand_like(points[:, :1]) * points.shape[1] ** -0.5
    return functional.normalize(points, dim=-1) + 2 * INVERSION_NOISE * noise


def _as_sentences(captions: Sequence[str]) -> list[str]:
    return [NULL_SENTENCE if text == NULL else text for text in captions]


class Captioner(TextTask, SupervisedTask, recipe="caption"):
    """Describes every window in a sentence, by regressing the embedding of its caption.

    Its output is a point in the space of the training captions, followed by the sensor tokens where
    those prompt a language model. With no arguments it is the recipe `caption`.
    """

    NAME, COLUMN = "captioner", "text"
    settings: CaptionerSettings
    tokens: Tensor
    """The language model's tokens of each target index."""

    def __init__(
        self,
        spec: SpecLike | None = None,
        trust: bool = False,
        *,
        encoder: Part = DEFAULT.encoder,
        pretrained: Source = DEFAULT.pretrained,
        media_encoder: Part = DEFAULT.media_encoder,
        stream_encoders: Mapping[str, Part] = DEFAULT.stream_encoders,
        fusion: Part = DEFAULT.fusion,
        context: Part = DEFAULT.context,
        head: Part | None = DEFAULT.head,
        loss: Part | None = DEFAULT.loss,
        optimizer: Part | None = DEFAULT.optimizer,
        lr: float = DEFAULT.lr,
        weight_decay: float = DEFAULT.weight_decay,
        schedule: Schedule = DEFAULT.schedule,
        patience: int | None = DEFAULT.patience,
        text_encoder: str | None = DEFAULT.text_encoder,
        whitening: float = DEFAULT.whitening,
        language_model: str | None = DEFAULT.language_model,
        prompt: Prompt = DEFAULT.prompt,
        sentences_per_step: int = DEFAULT.sentences_per_step,
        votes: float = DEFAULT.votes,
        experts: float = DEFAULT.experts,
        pretrained_weight: float = DEFAULT.pretrained_weight,
        features: Features = DEFAULT.features,
        join_sensors: bool = DEFAULT.join_sensors,
        stream_dropout: float = DEFAULT.stream_dropout,
        width: int = DEFAULT.width,
        init: Initialisation = DEFAULT.init,
        tuning: Tuning = DEFAULT.tuning,
        inherited_lr: float = DEFAULT.inherited_lr,
        paces: Sequence[float] = DEFAULT.paces,
        adapt: bool | Literal["auto"] = DEFAULT.adapt,
        switch_cost: float | Literal["auto"] = DEFAULT.switch_cost,
    ) -> None:
        super().__init__(spec, trust, **settings_among(locals(), self.NAME))

    @property
    def requirements(self) -> DataRequirements:
        return super().requirements._replace(targets="captions")

    def _build(self, spec: Spec) -> None:
        if len(spec.classes) < 2:
            raise HarlabError("A captioner's spec needs at least two captions as its classes.")
        if self.settings.language_model and not spec.language_model:
            language = language_model_spec(
                self.settings.language_model, _as_sentences(spec.classes)
            )
            spec = spec.model_copy(update={"language_model": language})
        super()._build(spec)

    def _add_heads(self) -> None:
        assert self.spec.text_encoder
        self._axes = min(self.spec.text_encoder.width, len(self.spec.classes))
        self._add_space(self._axes)
        self._add_output_heads(self._axes)
        self.writer = None
        if language := self.spec.language_model:
            prompt = self._axes
            if self.settings.prompt == "tokens":
                prompt = self.settings.width * (1 + len(self.network.branches))
                self.output_size += prompt
            self.writer = CaptionDecoder(
                prompt, language.slots, language.vocabulary, language.width
            )
        self.register_buffer("tokens", torch.empty(0), persistent=False)

    def _language(self) -> CausalModel:
        language = self.spec.language_model
        assert language
        with hardware.using(self.device):
            return frozen.load(CausalModel, language.name, language.sha256)

    def _set_targets(self, texts: Sequence[str]) -> None:
        super()._set_targets(texts)
        if language := self.spec.language_model:
            tokens = tokenise(self._language(), _as_sentences(texts), language.slots)
            self.tokens = tokens.to(self.device)

    def _sensor_tokens(self, encoding: Encoding, fused: Tensor) -> Tensor:
        streams = torch.stack([tokens.sum(2) for tokens in encoding.tokens], 2)
        return torch.cat([fused, (streams * encoding.present[..., None]).flatten(2)], -1)

    def output_of(self, encoding: Encoding) -> Tensor:
        fused = self.network.fused(encoding)
        points = blend(self._head_outputs(encoding, fused))
        if self.output_size == self._axes:
            return points
        return torch.cat([points, self._sensor_tokens(encoding, fused)], -1)

    def losses(self, batch: Batch) -> Tensor:
        encoding = self.network(batch.inputs, batch.present)
        fused = self.network.fused(encoding)
        losses = self._head_losses(encoding, fused, batch.target)
        if not self.writer:
            return losses
        index, known = batch.target.flatten().clamp(min=0), labelled(batch.target).flatten()
        if self.settings.prompt == "tokens":
            prompts = self._sensor_tokens(encoding, fused).flatten(0, 1)
        else:
            prompts = with_noise(self.space(self.targets[index]))
        tokens, count = self.tokens[index], min(len(index), self.settings.sentences_per_step)
        drawn = (torch.rand(len(index), device=index.device) + known).topk(count).indices
        slot_losses = self.writer.slot_losses(prompts, tokens)
        text_losses = self.writer.text_losses(prompts[drawn], tokens[drawn], self._language())
        means = [
            (values * counted).sum() / counted.sum().clamp(min=1)
            for values, counted in ((slot_losses, known), (text_losses, known[drawn]))
        ]
        return torch.cat([losses, torch.stack(means)])

    def _expected(self, target: Tensor) -> Tensor:
        with hardware.no_autocast(target):
            return self.space(self.targets[target])

    def _window_losses(self, outputs: Tensor, target: Tensor) -> Tensor:
        return (outputs - self._expected(target)[:, :, None]).square().sum(-1)

    _errors = _window_losses

    def _measure(self, blended: Tensor, target: Tensor) -> dict[str, Tensor]:
        predicted = self.space.embeddings(blended)
        cosine = functional.cosine_similarity(predicted, self.targets[target], -1)
        return {"cosine": sum_and_count(cosine, labelled(target))}

    def points(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, : self._axes]

    def write(self, outputs: np.ndarray) -> list[str]:
        """The language model's words for each row of outputs; empty where it has none."""
        assert self.writer
        prompts = torch.from_numpy(outputs[:, -self.writer.inputs :]).to(self.device)
        with evaluating(self):
            texts = self.writer.write(prompts, self._language())
        return [NULL if text == NULL_SENTENCE else text for text in texts]
