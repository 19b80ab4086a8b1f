molt_own_module(tally SOURCES tally.c)
