"""Tiny random networks for frames, of the real architectures, and scenes of coloured squares."""

from fractions import Fraction

import av
import numpy as np
import torch
import transformers
from scipy import ndimage
from tiny_models import WORDS
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from harlab.nn.backbones.detection import Detector

_LAYERS = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
_LAYERS |= {"num_attention_heads": 2}
_CHAT = (
    "{% for part in messages[0].content %}"
    "{{ '<image>' if part.type == 'image' else part.text }} {% endfor %}"
)
COLOURS = {"red box": 0, "green cup": 1, "hand": 2}
"""What `see_colours` takes a square of each primary colour for."""
WIDTH, HEIGHT = 160, 120


def _words(*more):
    names = ["<pad>", "<unk>", *sorted({*WORDS.split(), *more}), "<s>", "</s>"]
    words = Tokenizer(models.WordLevel({name: i for i, name in enumerate(names)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    ends = [(name, names.index(name)) for name in ("<s>", "</s>")]
    words.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=ends)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    )


def _save(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder


def write_owl(folder, family="OwlViT", seed=0):
    torch.manual_seed(seed)
    tokenizer = _words("box", "cup", "hand")
    config = getattr(transformers, f"{family}Config")(
        text_config={**_LAYERS, "vocab_size": len(tokenizer)},
        vision_config={**_LAYERS, "image_size": 64, "patch_size": 16},
        projection_dim=32,
    )
    model = getattr(transformers, f"{family}ForObjectDetection")(config)
    for name, weight in model.named_parameters():
        if "head" in name:
            torch.nn.init.normal_(weight, std=0.1)
    images = getattr(transformers, f"{family}ImageProcessor")(size={"height": 64, "width": 64})
    return _save(folder, model, tokenizer, images)


def write_sam(folder):
    torch.manual_seed(0)
    picture = {"image_size": 64, "patch_size": 16}
    vision = {"output_channels": 32, "num_pos_feats": 16, "mlp_dim": 32, "global_attn_indexes": [0]}
    config = transformers.SamConfig(
        vision_config={**_LAYERS, **picture, **vision},
        prompt_encoder_config={"hidden_size": 32, **picture},
        mask_decoder_config={**_LAYERS, "mlp_dim": 32, "iou_head_hidden_dim": 32},
    )
    images = transformers.SamImageProcessor(
        size={"longest_edge": 64}, pad_size={"height": 64, "width": 64}
    )
    return _save(folder, transformers.SamModel(config), transformers.SamProcessor(images))


def write_smolvlm(folder):
    torch.manual_seed(0)
    images = transformers.Idefics3ImageProcessor(
        size={"longest_edge": 128}, max_image_size={"longest_edge": 32}
    )
    processor = transformers.Idefics3Processor(images, _words(), 4, chat_template=_CHAT)
    config = transformers.Idefics3Config(
        vision_config={**_LAYERS, "image_size": 32, "patch_size": 8},
        text_config={**_LAYERS, "model_type": "llama", "vocab_size": len(processor.tokenizer)},
        image_token_id=processor.image_token_id,
        pad_token_id=0,
    )
    return _save(folder, transformers.Idefics3ForConditionalGeneration(config), processor)


def see_colours(monkeypatch):
    """Makes any detector find the squares of `COLOURS`. Returns the frames that it is shown."""
    shown = []

    def proposals(self, image):
        shown.append(image.shape)
        rows = np.zeros(self.proposals_a_frame, self.proposal)
        rows["bias"], free = -6, iter(rows)
        for colour in COLOURS.values():
            for ys, xs in ndimage.find_objects(ndimage.label(image[..., colour] > 128)[0]):
                row = next(free)
                row["box"] = np.divide(
                    [xs.start, ys.start, xs.stop, ys.stop], image.shape[1::-1] * 2
                )
                row["scale"], row["weights"][colour] = 6, 1
        return rows

    monkeypatch.setattr(Detector, "proposals", proposals)
    monkeypatch.setattr(
        Detector, "queries", lambda _, names: np.eye(32)[[COLOURS.get(name, 3) for name in names]]
    )
    return shown


def write_scene(path, seconds, squares):
    """`squares` maps a second to `(name, left, top)` in pixels; each is 16 pixels wide."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", 4, {"crf": "0"}, width=WIDTH, height=HEIGHT)
        video.pix_fmt = "yuv444p"
        for number in range(round(4 * seconds)):
            image = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
            for name, left, top in squares(number / 4):
                image[top : top + 16, left : left + 16, COLOURS[name]] = 255
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = number, Fraction(1, 4)
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return path
