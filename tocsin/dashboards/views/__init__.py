"""Each view is a function that returns plain data: the API's answer, and what a template shows."""
