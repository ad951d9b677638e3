"""An instruction-tuned transformers model on this machine."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from harlab.apps.labelling.assistant import Task
from harlab.errors import HarlabError
from harlab.nn.backbones import frozen
from harlab.nn.backbones.language import Transformer

LONGEST_ANSWER = 48
LONGEST_QUESTION = 2048
"""In tokens, with the instruction and its classes."""


class Instructed(Transformer):
    def _loader(self, config: Any) -> str:
        return "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"


class LocalModel:
    at_once = 8

    def __init__(self, name: str) -> None:
        loaded = frozen.load(Instructed, name)
        self.name, self.identity = Path(name).name, loaded.sha256
        self._model, self._tokenizer = loaded.model, loaded.tokenizer
        self._continues = not self._model.config.is_encoder_decoder
        self._chats = self._continues and bool(self._tokenizer.chat_template)

    def _prompt(self, task: Task, question: str) -> str:
        if not self._chats:
            return f"{task.instruction}\n\n{question}\n{task.cue}:"
        messages = [{"role": "user", "content": f"{task.instruction}\n\n{question}"}]
        chat = self._tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True
        )
        return f"{chat}{task.cue}:"

    def answer(self, task: Task, questions: Sequence[str]) -> list[str]:
        tokenizer, end = self._tokenizer, self._tokenizer.eos_token_id
        prompts = tokenizer(
            [self._prompt(task, question) for question in questions],
            padding=True,
            padding_side="left" if self._continues else "right",
            add_special_tokens=not self._chats,
            return_token_type_ids=False,
            return_tensors="pt",
        ).to(self._model.device)
        if (length := prompts["input_ids"].shape[1]) > LONGEST_QUESTION:
            raise HarlabError(
                f"A question has {length} tokens, past the limit of {LONGEST_QUESTION}. Shorten "
                f"the class list, or the text that begins {max(questions, key=len)[:60]!r}."
            )
        skipped = length if self._continues else 1
        spelt = {
            (
                *tokenizer(" " * self._continues + own, add_special_tokens=False)["input_ids"],
                end,
            ): own
            for own in task.choices
        }
        if len(spelt) < len(task.choices):
            raise HarlabError(f"{self.name} cannot spell these classes apart; use another model.")
        with torch.inference_mode():
            written = self._model.generate(
                **prompts,
                max_new_tokens=max(map(len, spelt), default=LONGEST_ANSWER),
                do_sample=False,
                num_beams=1,
                eos_token_id=end,
                pad_token_id=tokenizer.pad_token_id,
                prefix_allowed_tokens_fn=_only(list(spelt), skipped, end) if spelt else None,
            )[:, skipped:].tolist()
        if spelt:
            return [spelt[(*own[: own.index(end)], end)] for own in written]
        texts = tokenizer.batch_decode(written, skip_special_tokens=True)
        return [text.strip().partition("\n")[0] for text in texts]


def _only(allowed: list[tuple[int, ...]], skipped: int, end: int) -> Callable[..., list[int]]:
    """Lets the model write nothing but one of the `allowed` sequences of tokens."""
    following: dict[tuple[int, ...], set[int]] = {}
    for tokens in allowed:
        for length, token in enumerate(tokens):
            following.setdefault(tokens[:length], set()).add(token)
    return lambda _, so_far: list(following.get(tuple(so_far[skipped:].tolist()), [end]))
