"""`DeepConvLSTM`: OpenMarcie's inertial model (section 12)."""

from harlab.models.classifier import Classifier


class DeepConvLSTM(Classifier, recipe="deepconvlstm"):
    """OpenMarcie's inertial model (section 12).

    Two convolutions and an LSTM read 1 s of all sensors at 100 Hz, each window on its own. Adam
    trains it until the validation loss stops falling.

    It takes the arguments of `Classifier`, with the defaults of `configs/deepconvlstm.yaml`.
    `deepconvlstm-tuned` trains the same network harlab's way.
    """
