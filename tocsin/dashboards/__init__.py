"""What people look at: figures, the web page, the report and Grafana."""
