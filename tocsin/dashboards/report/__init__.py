"""The report: `content` says it once, and `formats` lays it out."""
