"""The report's chapters: one for each of its readers' questions."""
