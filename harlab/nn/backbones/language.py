"""Frozen transformers: sentence encoders and language models."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from harlab.errors import HarlabError
from harlab.nn.backbones.frozen import Frozen, local, unavailable

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_REMEDY = "Check the name and the connection, or name a local folder."


def folder_of(name: str) -> Path:
    from huggingface_hub import snapshot_download

    if path := local(name):
        return path
    if Path(name).is_absolute():
        raise FileNotFoundError("no such folder")
    folder = Path(snapshot_download(name, allow_patterns=[*_SMALL_FILES, "*.safetensors"]))
    if not any(folder.glob("*.safetensors")):
        snapshot_download(name, allow_patterns=["*pytorch_model*.bin"])
    return folder


class Transformer(Frozen):
    """A transformers model with its tokenizer. No code from its folder is run."""

    HAS_TOKENIZER = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.folder = folder_of(name)
            config = transformers.AutoConfig.from_pretrained(self.folder, trust_remote_code=False)
            self.model, report = getattr(transformers, self._loader(config)).from_pretrained(
                self.folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
            if missing := [key for key in report["missing_keys"] if "pooler" not in key]:
                raise ValueError(f"its files lack {missing[0]}")
            if self.HAS_TOKENIZER:
                self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
                    self.folder, trust_remote_code=False
                )
                if self.tokenizer.pad_token is None:
                    self.tokenizer.pad_token = self.tokenizer.eos_token
            self._complete()
        except HarlabError:
            raise
        except Exception as error:  # the hub, transformers and safetensors raise different errors
            raise unavailable(name, error, _REMEDY) from None

    def _loader(self, config: Any) -> str:
        """The name of the class in transformers that loads it."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        shutil.copytree(
            self.folder, folder, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True
        )

    def _complete(self) -> None:
        """Reads whatever else the folder holds."""


class SentenceEncoder(Transformer):
    """With the pooling and dense layers that its `modules.json` lists; else the mean token."""

    _POOLINGS = ("cls", "max", "mean", "mean_sqrt_len", "weightedmean", "lasttoken")

    def _loader(self, config: Any) -> str:
        return "AutoModelForTextEncoding" if config.model_type.endswith("t5") else "AutoModel"

    def _json(self, path: str, default: Any) -> Any:
        file = self.folder / path
        return json.loads(file.read_bytes()) if file.exists() else default

    def _complete(self) -> None:
        if hasattr(self.model, "pooler"):
            self.model.pooler = None  # never used, and random where the files lack it
        options = self._json("sentence_bert_config.json", {})
        self._max_length = options.get("max_seq_length") or min(
            256, self.tokenizer.model_max_length
        )
        self._lower_case = options.get("do_lower_case", False)
        self.tokenizer.padding_side = "right"
        self._poolings, self.dense = ["mean"], nn.Sequential()
        for module in self._json("modules.json", []):
            kind = module["type"].rpartition(".")[2]
            config = self._json(f"{module['path'] or '.'}/config.json", {})
            if kind == "Pooling":
                flags = {
                    key.removesuffix("s").removesuffix("_token") for key in config if config[key]
                }
                modes = config.get("pooling_mode") or []
                self._poolings = [modes] if isinstance(modes, str) else modes
                self._poolings += [p for p in self._POOLINGS if f"pooling_mode_{p}" in flags]
            elif kind == "Dense":
                self.dense.extend(_dense(self.folder / module["path"], config))
            elif kind not in ("Transformer", "Normalize"):
                raise ValueError(f"harlab does not know its {kind} module")

    def forward(self, sentences: Sequence[str]) -> Tensor:
        """Unit vectors `[sentence, width]`."""
        tokens = self.tokenizer(
            [sentence.lower() if self._lower_case else sentence for sentence in sentences],
            padding=True,
            truncation=True,
            max_length=self._max_length,
            return_tensors="pt",
        ).to(self.device)
        states, mask = self.model(**tokens).last_hidden_state, tokens["attention_mask"][..., None]
        count, rank = mask.sum(1), mask.cumsum(1) * mask
        pooled = {
            "cls": states[:, 0],
            "max": states.masked_fill(mask == 0, -torch.inf).amax(1),
            "mean": (states * mask).sum(1) / count,
            "mean_sqrt_len": (states * mask).sum(1) / count.sqrt(),
            "weightedmean": (states * rank).sum(1) / rank.sum(1),
            "lasttoken": (states * (rank == count[:, None])).sum(1),
        }
        joined = torch.cat([pooled[name] for name in self._poolings], -1)
        return nn.functional.normalize(self.dense(joined), dim=-1)

    def embed(self, sentences: Sequence[str]) -> np.ndarray:
        with torch.inference_mode():
            return self(sentences).float().cpu().numpy()


def _dense(folder: Path, config: dict[str, Any]) -> list[nn.Module]:
    linear = nn.Linear(config["in_features"], config["out_features"], config.get("bias", True))
    weights = (
        load_file(folder / "model.safetensors")
        if (folder / "model.safetensors").exists()
        else torch.load(folder / "pytorch_model.bin", map_location="cpu", weights_only=True)
    )
    nn.ModuleDict({"linear": linear}).load_state_dict(weights)
    activations = {"Identity": nn.Identity, "Tanh": nn.Tanh, "ReLU": nn.ReLU, "GELU": nn.GELU}
    return [linear, activations[config["activation_function"].rpartition(".")[2]]()]


class CausalModel(Transformer):
    def _loader(self, config: Any) -> str:
        return "AutoModelForCausalLM"

    @property
    def table(self) -> Tensor:
        """The embedding of every token."""
        return self.model.get_input_embeddings().weight

    def tokens(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False)["input_ids"]
