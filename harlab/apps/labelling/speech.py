"""Narration to timed text: Silero VAD finds the speech, and Whisper puts it into words."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import torch

from harlab.data.cache import Entry, Facts
from harlab.errors import HarlabError
from harlab.nn.backbones import frozen
from harlab.nn.backbones.language import Transformer
from harlab.nn.backbones.silero import load_silero
from harlab.progress import with_progress
from harlab.recording import Audio, Interval, Stream

RATE = 16_000
FRAME = 320
PIECE, EARLIEST_CUT = 30, 20
"""Seconds. Whisper hears 30 at a time; a piece ends at its quietest moment after the first 20."""
SPEECH_THRESHOLD = 0.7
"""At Silero's usual 0.5, the clatter of plates can pass for a word."""
SHORTEST_SPEECH = 0.4
"""Seconds of a sentence in which someone must speak. Whisper makes words up for noise."""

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


def speech_detector() -> Callable[[np.ndarray], list[Interval]]:
    """A function from sound to the seconds in which someone speaks."""
    model = load_silero()
    from silero_vad import get_speech_timestamps

    def speech_in(sound: np.ndarray) -> list[Interval]:
        stretches = get_speech_timestamps(
            torch.tensor(sound), model, threshold=SPEECH_THRESHOLD, sampling_rate=RATE
        )
        return [(stretch["start"] / RATE, stretch["end"] / RATE) for stretch in stretches]

    return speech_in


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


def spoken(heard: list[Utterance], speech: list[Interval]) -> list[Utterance]:
    """The sentences that someone said, drawn in to the speech: Whisper's times run on in pauses."""
    utterances = []
    for start, end, text in heard:
        text = " ".join(text.split())
        inside = [(max(start, a), min(end, b)) for a, b in speech if a < end and b > start]
        inside = [(a, b) for a, b in inside if b - a >= SHORTEST_SPEECH]
        if inside and any(map(str.isalnum, text)) and text[0] not in "[(*":  # not "[Music]"
            utterances.append((inside[0][0], inside[-1][1], text))
    return utterances


def transcribe(stream: Stream, name: str, language: str | None) -> list[Utterance]:
    """On the recording's clock. Each piece is cached, so an interrupted run goes on."""
    speech_in = speech_detector()
    whisper, audio, utterances = frozen.load(Whisper, name), stream.load(), []
    assert isinstance(audio, Audio)

    def build(sound: np.ndarray, _: BinaryIO) -> Facts:
        speech = speech_in(sound)
        return {"heard": spoken(whisper.hear(sound, language), speech) if speech else []}

    max_pieces = int((audio.end - audio.start) / EARLIEST_CUT) + 2
    progress = with_progress(range(max_pieces), audio.source.name)
    for _, (zero, sound) in zip(progress, pieces(audio), strict=False):
        entry = Entry(("speech", stream.key, whisper.sha256, language, zero), partial(build, sound))
        utterances += [
            (zero + start, zero + end, text) for start, end, text in entry.facts["heard"]
        ]
    return utterances
