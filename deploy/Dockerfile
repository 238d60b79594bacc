# Tocsin, for every process but Triton. Build it from the repository's root.
FROM python:3.12-slim

RUN --mount=type=bind,source=pyproject.toml,target=/source/pyproject.toml \
    --mount=type=bind,source=README.md,target=/source/README.md \
    --mount=type=bind,source=tocsin,target=/source/tocsin \
    pip install --no-cache-dir '/source[cluster,grafana,x]'

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --create-home tocsin && install --directory --owner=tocsin /provisioning
USER tocsin
WORKDIR /home/tocsin

ENTRYPOINT ["tocsin"]
