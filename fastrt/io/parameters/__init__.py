"""Item banks as plain parameter tables, which are read in full or refused."""
