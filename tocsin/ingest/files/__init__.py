"""Files as a source: every format is recognised by what it holds, and read as a stream."""
