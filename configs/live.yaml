# For `harlab stream`: each decision rests on its own window and the 15 before it.
model:
  context: causal
  paces: [1]
  adapt: false
