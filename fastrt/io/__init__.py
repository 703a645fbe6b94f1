"""Files and frames in, tables out, a piece at a time."""
