# The best that harlab has for people it never saw: a small CNN and a bank of fixed kernels on
# every stream, an LSTM across 32 windows, and augmentation. These are the built-in defaults;
# `harlab fit --print_config` lists them.
