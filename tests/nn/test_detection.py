import numpy as np
import pytest
import tiny_models
import tiny_vision
import torch
import transformers
from PIL import Image

from harlab.errors import HarlabError
from harlab.nn.backbones import frozen
from harlab.nn.backbones.detection import Detector, scores_of


@pytest.mark.parametrize("family", ["OwlViT", "Owlv2"])
def test_cached_proposals_give_what_the_whole_network_does(tmp_path, family):
    detector = frozen.load(Detector, str(tiny_vision.write_owl(tmp_path, family)))
    image = np.random.default_rng(0).integers(0, 255, (40, 80, 3), np.uint8)
    images = transformers.AutoImageProcessor.from_pretrained(tmp_path)
    tokens = detector.tokenizer(["a photo of a box", "a photo of a red cup"], padding=True)
    with torch.inference_mode():
        outputs = detector.model(
            torch.tensor(tokens["input_ids"]),
            images(Image.fromarray(image), return_tensors="pt")["pixel_values"],
            torch.tensor(tokens["attention_mask"]),
        )
    [expected] = images.post_process_object_detection(outputs, 0, [(40, 80)])
    proposals = detector.proposals(image)
    scores = scores_of(proposals, detector.queries(["box", "red cup"]))
    boxes = (expected["boxes"].numpy() / [80, 40, 80, 40]).clip(0, 1)
    same = np.abs(proposals["box"][:, None] - boxes).sum(2).argmin(1)
    assert proposals["box"] == pytest.approx(boxes[same], abs=1e-5)
    is_inside = proposals["box"][:, 1] < 1  # the others lie in the padding, and look alike
    assert scores[is_inside] == pytest.approx(
        outputs.logits[0].sigmoid().numpy()[same][is_inside], abs=3e-3
    )
    assert np.ptp(scores) > 0.1
    with pytest.raises(HarlabError, match="too long for the detector"):
        detector.queries(["box " * 12])


def test_another_kind_of_network_is_refused(tmp_path):
    with pytest.raises(HarlabError, match="should be OWL-ViT or OWLv2"):
        frozen.load(Detector, str(tiny_models.write_bert(tmp_path)))
