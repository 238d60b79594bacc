"""The figures of the page, the report and `--chart`."""
