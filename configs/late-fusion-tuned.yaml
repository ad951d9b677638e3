model:
  fusion: transformer
  votes: 0
  experts: 0
  lr: 2.0e-3
