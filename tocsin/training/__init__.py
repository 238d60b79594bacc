"""Making and scoring models. Nothing on the monitoring path imports this package."""
