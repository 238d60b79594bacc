"""The papers' other detectors and training ideas, which the shipped models are compared with."""
