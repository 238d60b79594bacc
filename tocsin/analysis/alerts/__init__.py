"""Alerts: rules watch series of counts, and each surge becomes one episode that explains itself."""
