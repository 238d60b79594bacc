"""The live sources, and what they share: a buffer, coverage, cursors, back-off and the network."""
