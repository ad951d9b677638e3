"""Free text from a vector: a small trainable projector into a frozen causal language model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from harlab.nn.backbones.language import CausalModel

MOST_TOKENS = 32
PAD = -1
_CUE, _END = "Repeat exactly:", "\n"
"""Given a sentence between two of these cues, even a small model repeats it."""


def tokenise(language: CausalModel, sentences: Sequence[str], slots: int | None = None) -> Tensor:
    """`[sentence, slots + 1]`: each sentence's tokens, the one that ends it, and `PAD`."""
    encoded = [language.tokens(" " + sentence)[: slots or MOST_TOKENS] for sentence in sentences]
    slots, end = slots or max(map(len, encoded)), language.tokens(_END)[-1:]
    return torch.tensor([tokens + end + [PAD] * (slots - len(tokens)) for tokens in encoded])


class CaptionDecoder(nn.Module):
    """The projector. It fills the slots of a prompt, which the language model then continues.

    A slot is a learnt mixture of the embeddings of the training captions' tokens, plus a free
    offset. The mixture has a loss of its own that needs no pass through the language model, so the
    projector learns in hundreds of steps what a free prefix learns in tens of thousands.
    """

    HIDDEN, KEY = 512, 64

    vocabulary: Tensor

    def __init__(self, inputs: int, slots: int, vocabulary: Sequence[int], width: int) -> None:
        """`vocabulary` is sorted, and `width` that of the language model."""
        super().__init__()
        self.inputs = inputs
        self.register_buffer("vocabulary", torch.tensor(vocabulary), persistent=False)
        self.slots = nn.Sequential(
            nn.RMSNorm(inputs),
            nn.Linear(inputs, self.HIDDEN),
            nn.GELU(),
            nn.Dropout(0.1),
            nn.Linear(self.HIDDEN, slots * self.KEY),
            nn.Unflatten(-1, (slots, self.KEY)),
            nn.LayerNorm(self.KEY),
        )
        self.mixture = nn.Linear(self.KEY, len(vocabulary) + 1)  # the last leaves a slot empty
        self.offset = nn.Linear(self.KEY, width, bias=False)
        nn.init.zeros_(self.offset.weight)

    def slot_losses(self, x: Tensor, tokens: Tensor) -> Tensor:
        """By row of `x`, the mean cross-entropy of its slots' mixtures against `tokens`."""
        empty, words = tokens[:, 1:] == PAD, tokens[:, :-1]
        index = (words[..., None] > self.vocabulary).sum(-1).clamp(max=len(self.vocabulary) - 1)
        known = empty | (self.vocabulary[index] == words)
        target = torch.where(empty, len(self.vocabulary), index)
        logits = self.mixture(self.slots(x)).float()
        return (functional.cross_entropy(logits.mT, target, reduction="none") * known).mean(1)

    def text_losses(self, x: Tensor, tokens: Tensor, language: CausalModel) -> Tensor:
        """By row of `x`, the language model's mean cross-entropy of `tokens`."""
        prompt, mask = self._prompt(x, language)
        mask = torch.cat([mask, torch.ones_like(tokens[:, 1:])], 1)
        logits = language.model(
            inputs_embeds=torch.cat([prompt, language.table[tokens[:, :-1].clamp(min=0)]], 1),
            attention_mask=mask,
            position_ids=(mask.cumsum(1) - 1).clamp(min=0),
            logits_to_keep=tokens.shape[1],
            use_cache=False,
        ).logits.float()
        losses = functional.cross_entropy(
            logits.flatten(0, 1), tokens.flatten(), ignore_index=PAD, reduction="none"
        )
        return losses.view_as(tokens).sum(1) / (tokens != PAD).sum(1)

    @torch.no_grad()
    def write(self, x: Tensor, language: CausalModel) -> list[str]:
        prompt, mask = self._prompt(x, language)
        end = language.tokens(_END)[-1]
        generated = language.model.generate(
            inputs_embeds=prompt,
            attention_mask=mask,
            max_new_tokens=prompt.shape[1],
            do_sample=False,
            eos_token_id=end,
            pad_token_id=end,
        )
        texts = language.tokenizer.batch_decode(generated, skip_special_tokens=True)
        return [" ".join(text.split(_END)[0].split()) for text in texts]

    def _prompt(self, x: Tensor, language: CausalModel) -> tuple[Tensor, Tensor]:
        """Embeddings and their attention mask, with empty slots moved to the left."""
        keys, table = self.slots(x), language.table
        logits = self.mixture(keys).float()
        slots = logits[..., :-1].softmax(-1) @ table[self.vocabulary]
        slots = slots + 0.1 * table[self.vocabulary].std() * self.offset(keys)
        before, after = (
            table[language.tokens(text)].expand(len(x), -1, -1) for text in (_CUE, _END + _CUE)
        )
        filled = logits.argmax(-1) < len(self.vocabulary)
        mask = functional.pad(filled.long(), (before.shape[1], after.shape[1]), value=1)
        mask, order = mask.sort(dim=1, stable=True)
        return torch.cat([before, slots, after], 1).take_along_dim(order[..., None], 1), mask
