# Triton with Tocsin's analyser, for a GPU or a CPU. Build it from the repository's root.
FROM nvcr.io/nvidia/tritonserver:26.07-py3

# The backend runs on the system's Python. NumPy 1 is what it is tested with.
RUN --mount=type=bind,source=pyproject.toml,target=/source/pyproject.toml \
    --mount=type=bind,source=README.md,target=/source/README.md \
    --mount=type=bind,source=tocsin,target=/source/tocsin \
    python3 -m pip install --no-cache-dir --break-system-packages \
        '/source[cluster,roberta]' 'numpy<2'

RUN useradd --create-home tocsin && install --directory --owner=tocsin /cache
USER tocsin
WORKDIR /home/tocsin

# The encoder that roberta downloads on first use is kept here.
ENV XDG_CACHE_HOME=/cache
VOLUME /cache

ENTRYPOINT ["tocsin", "triton", "models", "--serve", "--host", "0.0.0.0"]
