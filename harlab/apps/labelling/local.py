"""Instruction-tuned transformers models on this machine, for text and for frames."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from harlab.apps.labelling.assistant import Prompt
from harlab.errors import HarlabError
from harlab.nn.backbones import frozen
from harlab.nn.backbones.language import Transformer

MAX_ANSWER_TOKENS = 48
MAX_QUESTION_TOKENS = 2048
"""With the instruction and its classes."""


class Instructed(Transformer):
    def _loader(self, config: Any) -> str:
        return "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"


class LocalModel:
    at_once = 8

    def __init__(self, name: str) -> None:
        loaded = frozen.load(Instructed, name)
        self.name, self.identity = Path(name).name, loaded.sha256
        self._model, self._tokenizer = loaded.model, loaded.tokenizer
        self._decoder_only = not self._model.config.is_encoder_decoder
        self._has_chat_template = self._decoder_only and bool(self._tokenizer.chat_template)

    def _text(self, prompt: Prompt, question: str) -> str:
        if not self._has_chat_template:
            return f"{prompt.instruction}\n\n{question}\n{prompt.cue}:"
        messages = [{"role": "user", "content": f"{prompt.instruction}\n\n{question}"}]
        chat = self._tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True
        )
        return f"{chat}{prompt.cue}:"

    def answer(self, prompt: Prompt, questions: Sequence[str]) -> list[str]:
        tokenizer = self._tokenizer
        inputs = tokenizer(
            [self._text(prompt, question) for question in questions],
            padding=True,
            padding_side="left" if self._decoder_only else "right",
            add_special_tokens=not self._has_chat_template,
            return_token_type_ids=False,
            return_tensors="pt",
        ).to(self._model.device)
        if (length := inputs["input_ids"].shape[1]) > MAX_QUESTION_TOKENS:
            raise HarlabError(
                f"A question has {length} tokens, past the limit of {MAX_QUESTION_TOKENS}. Shorten "
                f"the class list, or the text that begins {max(questions, key=len)[:60]!r}."
            )
        return _generate(self._model, tokenizer, inputs, prompt.choices, self.name)


class VisionLanguage(Transformer):
    def _loader(self, config: Any) -> str:
        return "AutoModelForImageTextToText"

    def _complete(self) -> None:
        from transformers import AutoProcessor

        self.processor = AutoProcessor.from_pretrained(self.folder, trust_remote_code=False)
        if not self.processor.chat_template:
            raise ValueError("it has no chat template, so it takes no instructions")
        # SmolVLM would otherwise cut each frame into up to 17 tiles, at 17 times the cost.
        self.processor.image_processor.do_image_splitting = False


class LocalViewer:
    def __init__(self, name: str) -> None:
        self._network = frozen.load(VisionLanguage, name)
        self.name, self.identity = Path(name).name, self._network.sha256

    def look(self, prompt: Prompt, frames: Sequence[np.ndarray]) -> str:
        model, processor = self._network.model, self._network.processor
        content = [
            *({"type": "image"} for _ in frames),
            {"type": "text", "text": prompt.instruction},
        ]
        chat = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        if (length := len(processor.tokenizer(chat)["input_ids"])) > MAX_QUESTION_TOKENS:
            raise HarlabError(
                f"The question has {length} tokens, past the limit of {MAX_QUESTION_TOKENS}. "
                "Shorten the class list."
            )
        opening = "" if prompt.choices else f" {prompt.cue}"
        inputs = processor(
            text=chat + opening,
            images=[[Image.fromarray(frame) for frame in frames]],
            add_special_tokens=False,
            return_tensors="pt",
        ).to(model.device)
        [answer] = _generate(model, processor.tokenizer, inputs, prompt.choices, self.name)
        return answer and f"{opening} {answer}".strip()


def _generate(
    model: Any, tokenizer: Any, inputs: Any, choices: Sequence[str], name: str
) -> list[str]:
    """Greedily: one of `choices` where there are any, or else a line of text."""
    decoder_only, end = not model.config.is_encoder_decoder, tokenizer.eos_token_id
    skipped = inputs["input_ids"].shape[1] if decoder_only else 1
    space, by_tokens = " " if decoder_only else "", {}
    for choice in choices:
        tokens = tokenizer(space + choice, add_special_tokens=False)["input_ids"]
        by_tokens[*tokens, end] = choice
    if len(by_tokens) < len(choices):
        raise HarlabError(f"{name} cannot spell these classes apart; use another model.")
    with torch.inference_mode():
        generated = model.generate(
            **inputs,
            max_new_tokens=max(map(len, by_tokens), default=MAX_ANSWER_TOKENS),
            do_sample=False,
            num_beams=1,
            eos_token_id=end,
            pad_token_id=tokenizer.pad_token_id,
            prefix_allowed_tokens_fn=_only(list(by_tokens), skipped, end) if by_tokens else None,
        )[:, skipped:].tolist()
    if by_tokens:
        return [by_tokens[*tokens[: tokens.index(end)], end] for tokens in generated]
    texts = tokenizer.batch_decode(generated, skip_special_tokens=True)
    return [text.strip().partition("\n")[0] for text in texts]


def _only(allowed: list[tuple[int, ...]], skipped: int, end: int) -> Callable[..., list[int]]:
    """Lets the model write nothing but one of the `allowed` sequences of tokens."""
    following: dict[tuple[int, ...], set[int]] = {}
    for tokens in allowed:
        for length, token in enumerate(tokens):
            following.setdefault(tokens[:length], set()).add(token)
    return lambda _, so_far: list(following.get(tuple(so_far[skipped:].tolist()), [end]))
