"""The native file. `reader` takes a model through parse/ and check/, which asks hints/. `writer` uses write/."""
