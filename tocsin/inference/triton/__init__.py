"""The analyser behind Triton: the model repository, its backend, a local server and the client."""
