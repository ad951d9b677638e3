"""What users do with the framework, one feature each. None imports another."""
