"""From a call to the compiled code that serves it: the cache of traces, and their specialisations."""
