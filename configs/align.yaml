# Streams, and captions where there are any, in one space. Short runs give a batch more negatives.
task: aligner
data:
  run: 8
