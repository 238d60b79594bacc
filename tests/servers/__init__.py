"""Real servers on loopback for the tests and benchmarks, installed when first needed."""
