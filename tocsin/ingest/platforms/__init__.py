"""Each platform's own JSON turned into events, alike for a live source and for a file."""
