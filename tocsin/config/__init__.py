"""Settings: flags over `TOCSIN_*` variables over `tocsin.toml`. An unknown key is an error."""

from tocsin.config.settings import Settings, load_settings

__all__ = ["Settings", "load_settings"]
