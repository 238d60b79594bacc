"""Moving posts from sources to the store: batching, the batch step, and the two runners."""
