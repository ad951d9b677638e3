# The default network, regressing the embedding of each window's caption.
task: captioner
