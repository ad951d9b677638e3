# As `caption`, and a frozen language model turns the predicted embedding back into words.
extends: caption
model:
  language_model: HuggingFaceTB/SmolLM2-135M-Instruct
