"""The demo's source: a fictional outbreak, told in posts made up for it."""
