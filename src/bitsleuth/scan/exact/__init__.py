"""The exact engine: a sieve of sampled grams, with an automaton for data that would flood it."""
