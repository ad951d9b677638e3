"""Narration to timed text, through Whisper."""

from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import torch

from harlab.data.cache import Entry, Facts
from harlab.errors import HarlabError
from harlab.nn.backbones import frozen
from harlab.nn.backbones.language import Transformer
from harlab.progress import with_progress
from harlab.recording import Audio, Stream

RATE = 16_000
FRAME = 320
PIECE, EARLIEST_CUT = 30, 20
"""Seconds. Whisper hears 30 at a time; a piece ends at its quietest moment after the first 20."""
SILENCE = 3e-4
"""Of full scale. Whisper makes words up for silence."""

Utterance = tuple[float, float, str]


class Whisper(Transformer):
    def _loader(self, config: Any) -> str:
        if config.model_type != "whisper":
            raise ValueError("it is not a Whisper model")
        return "WhisperForConditionalGeneration"

    def _complete(self) -> None:
        from transformers import WhisperFeatureExtractor

        self._extractor = WhisperFeatureExtractor.from_pretrained(self.folder)

    def hear(self, sound: np.ndarray, language: str | None) -> list[Utterance]:
        inputs = self._extractor(
            sound, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True
        )
        try:
            with torch.inference_mode():
                [segments] = self.model.generate(
                    **inputs.to(self.device),
                    language=language,
                    return_timestamps=True,
                    return_segments=True,
                )["segments"]
        except ValueError as error:
            raise HarlabError(f"--language {language}: {error}"[:200]) from None
        decode = partial(self.tokenizer.decode, skip_special_tokens=True)
        return [
            (float(part["start"]), float(part["end"]), decode(part["tokens"])) for part in segments
        ]


def _levels(sound: np.ndarray) -> np.ndarray:
    return np.pad(sound, (0, -len(sound) % FRAME)).reshape(-1, FRAME).std(1)


def pieces(audio: Audio) -> Iterator[tuple[float, np.ndarray]]:
    """Start times and pieces of sound, with one piece in memory at a time."""
    blocks, length, done = [], 0, 0
    for block in audio.sound(audio.start, RATE):
        blocks.append(block)
        length += len(block)
        while length > PIECE * RATE:
            buffer = np.concatenate(blocks)
            late = _levels(buffer[EARLIEST_CUT * RATE : PIECE * RATE])
            pause = int(np.convolve(late, np.ones(20), "valid").argmin()) + 10
            cut = EARLIEST_CUT * RATE + pause * FRAME
            yield audio.start + done / RATE, buffer[:cut]
            blocks, length, done = [buffer[cut:]], length - cut, done + cut
    if length:
        yield audio.start + done / RATE, np.concatenate(blocks)


def trimmed(heard: list[Utterance], sound: np.ndarray) -> list[Utterance]:
    """Whisper's times run on through pauses, so each is drawn in to where the sound is."""
    levels, utterances = _levels(sound), []
    floor = np.quantile(levels, 0.1)
    for start, end, text in heard:
        first = round(start * RATE / FRAME)
        inside = levels[first : round(end * RATE / FRAME)]
        text = " ".join(text.split())
        is_speech = any(map(str.isalnum, text)) and text[0] not in "[(*"  # not "[Music]"
        if is_speech and len(inside) and inside.max() > max(SILENCE, 1.5 * floor):
            loud = first + np.flatnonzero(inside > floor + 0.15 * (inside.max() - floor))
            utterances.append((int(loud[0]) * FRAME / RATE, int(loud[-1] + 1) * FRAME / RATE, text))
    return utterances


def transcribe(stream: Stream, name: str, language: str | None) -> list[Utterance]:
    """On the recording's clock. Each piece is cached, so an interrupted run goes on."""
    whisper, audio, utterances = frozen.load(Whisper, name), stream.load(), []
    assert isinstance(audio, Audio)

    def build(sound: np.ndarray, _: BinaryIO) -> Facts:
        silent = _levels(sound).max() < SILENCE
        return {"heard": [] if silent else trimmed(whisper.hear(sound, language), sound)}

    max_pieces = int((audio.end - audio.start) / EARLIEST_CUT) + 2
    progress = with_progress(range(max_pieces), audio.source.name)
    for _, (zero, sound) in zip(progress, pieces(audio), strict=False):
        entry = Entry(("speech", stream.key, whisper.sha256, language, zero), partial(build, sound))
        utterances += [
            (zero + start, zero + end, text) for start, end, text in entry.facts["heard"]
        ]
    return utterances
