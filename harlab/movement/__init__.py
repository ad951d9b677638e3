"""How work is done: movement measures, repetitions, cycles, RULA, and scores against references."""
