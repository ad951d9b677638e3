"""Folders as the hub saves them, with real architectures and a vocabulary of a few words."""

import json

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

SENTENCES = [
    "The worker is fetching parts.",
    "The worker is tightening the workpiece.",
    "The worker is sanding the workpiece.",
    "The worker is driving screws.",
    "Nothing is happening.",
]
WORDS = "Repeat exactly: polishing tools sand tighten fetch drive other yes no " + " ".join(
    SENTENCES
)


def tokenizer():
    names = ["<pad>", "</s>", "<unk>", "\n", *sorted(set(WORDS.split()))]
    words = Tokenizer(models.WordLevel({name: i for i, name in enumerate(names)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Split(Regex(r"\S+|\n"), "removed", invert=True)
    words.decoder = decoders.WordPiece(cleanup=False)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    )


def save(folder, model):
    model.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


def sizes(**more):
    torch.manual_seed(0)
    layers = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    return {"vocab_size": len(tokenizer()), **layers, **more}


def write_modules(folder, pooling, *further):
    modules = [("", "Transformer"), ("1_Pooling", "Pooling"), *further]
    listed = [
        {"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in modules
    ]
    (folder / "modules.json").write_text(json.dumps(listed))
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))


def write_bert(folder):
    config = transformers.BertConfig(**sizes(intermediate_size=32))
    return save(folder, transformers.BertModel(config, add_pooling_layer=False))


def t5_config():
    return transformers.T5Config(**sizes(d_ff=32, num_layers=2, d_kv=8, decoder_start_token_id=0))


def write_gtr(folder):
    save(folder, transformers.T5EncoderModel(t5_config()))
    write_modules(
        folder, {"pooling_mode_mean_tokens": True}, ("2_Dense", "Dense"), ("3", "Normalize")
    )
    (dense := folder / "2_Dense").mkdir()
    config = {"in_features": 32, "out_features": 24, "bias": False}
    config["activation_function"] = "torch.nn.modules.linear.Identity"
    (dense / "config.json").write_text(json.dumps(config))
    save_file({"linear.weight": torch.randn(24, 32)}, dense / "model.safetensors")
    return folder


def write_t5(folder):
    return save(folder, transformers.T5ForConditionalGeneration(t5_config()))


def write_llama(folder):
    """Taught to say each of `SENTENCES` twice, as a real language model would."""
    config = transformers.LlamaConfig(**sizes(intermediate_size=32, eos_token_id=1))
    model = transformers.LlamaForCausalLM(config)
    texts = [f"Repeat exactly: {text}\nRepeat exactly: {text}\n" for text in SENTENCES]
    batch = tokenizer()(texts, padding=True, return_tensors="pt")["input_ids"]
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(250):
        optimiser.zero_grad()
        model(batch, labels=batch).loss.backward()
        optimiser.step()
    return save(folder, model)
