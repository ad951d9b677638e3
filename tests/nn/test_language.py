import shutil

import numpy as np
import pytest
import tiny_models
import torch
from safetensors.torch import load_file, save_file
from tiny_models import SENTENCES
from torch.nn.functional import cross_entropy, normalize
from transformers import AutoModel, T5EncoderModel

from harlab import HarlabError
from harlab.data import captions
from harlab.nn.backbones import frozen
from harlab.nn.backbones.language import SentenceEncoder
from harlab.nn.contrastive import info_nce, negatives
from harlab.nn.text_space import TextSpace


def states(model, sentence):
    with torch.no_grad():
        return model(**tiny_models.tokenizer()(sentence, return_tensors="pt")).last_hidden_state[0]


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        (None, lambda x: x.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda x: x[0]),
        ({"pooling_mode_max_tokens": True}, lambda x: x.amax(0)),
        ({"pooling_mode_lasttoken": True}, lambda x: x[-1]),
        ({"pooling_mode": "cls"}, lambda x: x[0]),
    ],
)
def test_an_encoder_pools_as_its_folder_says_whatever_the_padding(tmp_path, pooling, pool):
    model = AutoModel.from_pretrained(tiny_models.write_bert(tmp_path))
    if pooling:
        tiny_models.write_modules(tmp_path, pooling)
    expected = normalize(torch.stack([pool(states(model, text)) for text in SENTENCES]))
    embeddings = frozen.load(SentenceEncoder, str(tmp_path)).embed(SENTENCES)
    np.testing.assert_allclose(embeddings, expected, atol=1e-5)


def test_gtr_t5_goes_through_its_dense_layer(language_weights):
    folder = language_weights / "gtr-t5-base"
    dense = load_file(folder / "2_Dense/model.safetensors")["linear.weight"]
    expected = normalize(
        dense @ states(T5EncoderModel.from_pretrained(folder), "sand").mean(0), dim=0
    )
    embeddings = frozen.load(SentenceEncoder, "sentence-transformers/gtr-t5-base").embed(["sand"])
    np.testing.assert_allclose(embeddings[0], expected, atol=1e-5)


@pytest.mark.slow
def test_the_published_encoder_knows_a_paraphrase(hub):
    encoder = hub(SentenceEncoder, "sentence-transformers/all-MiniLM-L6-v2")
    bolt, nut, tea = encoder.embed(
        ["tightening a bolt", "doing up a nut with a spanner", "making tea"]
    )
    assert bolt @ nut > bolt @ tea + 0.2


def test_missing_weights_are_refused_and_never_left_random(tmp_path):
    weights = load_file(tiny_models.write_bert(tmp_path) / "model.safetensors")
    del weights["embeddings.word_embeddings.weight"]
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(HarlabError, match=r"lack embeddings\.word_embeddings"):
        frozen.load(SentenceEncoder, str(tmp_path))


def test_embeddings_are_cached(tmp_path):
    weights = captions.text_encoder(str(tiny_models.write_bert(tmp_path / "bert")))
    first = captions.embed(weights, SENTENCES)
    shutil.rmtree(tmp_path / "bert")
    np.testing.assert_array_equal(captions.embed(weights, SENTENCES[::-1]), first[::-1])
    with pytest.raises(HarlabError, match="cannot be had"):
        captions.embed(weights, ["sand"])


@pytest.mark.parametrize("whitening", [0, 0.5, 1])
def test_the_text_space_loses_nothing_of_its_captions(whitening):
    embeddings = torch.randn(6, 16, generator=torch.Generator().manual_seed(0))
    space = TextSpace(16, 8)
    space.fit(embeddings, torch.ones(6), whitening)
    torch.testing.assert_close(space.embeddings(space(embeddings)), embeddings, atol=1e-4, rtol=0)
    distances = torch.pdist(space(embeddings))
    if whitening != 0.5:  # the paper's distances, or all captions equally far negative
        ratios = distances / (1 if whitening else torch.pdist(embeddings))
        assert ratios.std() < 1e-4


def views(count, seed=0):
    points = torch.randn(6, count, 5, generator=torch.Generator().manual_seed(seed))
    return normalize(points, dim=-1), torch.ones(6, count, dtype=bool), ~torch.eye(6, dtype=bool)


def test_info_nce_is_the_cross_entropy_of_every_ordered_pair():
    points, present, negative = views(4)
    terms = [
        cross_entropy(points[:, a] @ points[:, b].T / 0.1, torch.arange(6))
        for a in range(4)
        for b in range(4)
        if a != b
    ]
    torch.testing.assert_close(info_nce(points, present, negative, 0.1), torch.stack(terms).mean())


def test_identical_captions_and_overlapping_windows_are_never_negatives():
    ids = torch.tensor([[0, 10], [0, 12], [0, 13], [1, 10], [2, 0], [3, 0]])
    negative = negatives(ids, torch.tensor([0, 1, 2, 2, -1, -1]), reach=2)
    assert (~negative).triu(1).nonzero().tolist() == [[0, 1], [1, 2], [2, 3]]
    points, present, _ = views(2)
    assert info_nce(points, present, negatives(ids, torch.zeros(6), 0), 0.1) == 0


def test_an_absent_view_is_neither_a_pair_nor_a_negative():
    points, present, negative = views(2)
    present[4:] = False
    expected = info_nce(points[:4], present[:4], negative[:4, :4], 0.1)
    torch.testing.assert_close(info_nce(points, present, negative, 0.1), expected)
    loss = info_nce(points.requires_grad_(), present & False, negative, 0.1)
    loss.backward()
    assert (loss, points.grad.abs().max()) == (0, 0)
