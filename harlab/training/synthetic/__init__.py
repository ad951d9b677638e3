"""Synthetic training data: the orders of SOS, and the balancing of DigitalUpSkilling."""
