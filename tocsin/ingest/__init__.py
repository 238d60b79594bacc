"""Getting posts in: live sources, file readers, the term filter and pseudonyms."""
