"""The shipped recipes, installed as `harlab.configs`."""
