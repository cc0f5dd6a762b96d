"""One image to one result, with its wording and its trials."""
