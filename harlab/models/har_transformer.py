"""`HARTransformer`: SOS's classifier."""

from harlab.models.classifier import Classifier


class HARTransformer(Classifier, recipe="har-transformer"):
    """SOS's classifier.

    A transformer reads 10 s of acceleration at 30 Hz, each window on its own, and a class token
    gives the answer. The paper's batch of 512 takes `Trainer(accumulate_grad_batches=8)`.

    It takes the arguments of `Classifier`, with the defaults of `configs/har-transformer.yaml`.
    `har-transformer-tuned` trains the same network harlab's way.
    """
