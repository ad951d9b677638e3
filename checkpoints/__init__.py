"""The shipped weights. MODEL_CARD.md describes them."""
