"""Running a model: text in, analysis out."""
