"""Grafana: dashboards and alert rules as code, and the index of results that they read."""
