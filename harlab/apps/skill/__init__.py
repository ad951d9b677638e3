"""Skill and ergonomics: proficiency against reference workers, time use, cycles and RULA."""
