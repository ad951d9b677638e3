# A random forest on ten statistics of every channel, over the 7 s around each second.
task: forest
data:
  window: 7
  hop: 1
  batch_size: 1024
model:
  parts: 7
  switch_cost: 1
