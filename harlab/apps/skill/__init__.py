"""How well, how evenly and how safely people work, against the best of them."""
