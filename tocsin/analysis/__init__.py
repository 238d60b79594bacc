"""What the posts add up to: trends, alerts, narratives and survival, written once over `Store`."""
