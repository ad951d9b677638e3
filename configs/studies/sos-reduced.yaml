extends: sos
title: Order of synthetic rows (SOS, table II), reduced
note: >-
  A reduced preset for a CPU, not the paper's setting: ten time steps to a token, batches of 32, at most
  12 epochs, and 3 epochs for each generator.
set:
  model.encoder.pool: 10
  model.patience: 10
  data.batch_size: 16
  trainer.accumulate_grad_batches: 2
  trainer.max_epochs: 12
  synthesis.epochs: 3
