"""One module a command. Each parses options and prints; the work is done in the other folders."""
