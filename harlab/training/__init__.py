"""`fit`, `finetune`, `evaluate` and `compare`: recipes, callbacks, loggers and run folders."""
