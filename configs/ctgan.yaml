# Synthetic rows for `harlab synthesize`. With `fit`, the default model trains on them too.
synthesis:
  generator: ctgan
