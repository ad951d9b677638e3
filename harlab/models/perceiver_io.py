"""`PerceiverIO`: OpenMarcie's Perceiver IO (section 15)."""

from harlab.models.classifier import Classifier


class PerceiverIO(Classifier, recipe="perceiver-io"):
    """OpenMarcie's Perceiver IO (section 15).

    An array of 64 latents attends to every step of every stream in a 1 s window, and an output
    query reads the array. The authors clip gradients: `Trainer(gradient_clip_val=1)`.

    It takes the arguments of `Classifier`, with the defaults of `configs/perceiver-io.yaml`.
    `perceiver-io-tuned` trains a smaller Perceiver harlab's way, on harlab's encoders.
    """
