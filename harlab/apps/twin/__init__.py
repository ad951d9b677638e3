"""`harlab twin`: the worker's figure, activity, strain and scores, as they work."""
