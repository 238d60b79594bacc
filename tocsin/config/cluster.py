"""Settings for Kafka, Triton and the cluster's processes."""

from tocsin.config.section import Section


class KafkaSettings(Section):
    """The `[kafka]` table."""


class TritonSettings(Section):
    """The `[triton]` table."""


class MetricsSettings(Section):
    """The `[metrics]` table."""
