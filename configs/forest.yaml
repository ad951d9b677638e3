# A random forest on ten statistics of every channel, over 3 s around each second.
task: forest
data:
  window: 3
  hop: 1
  batch_size: 2048
