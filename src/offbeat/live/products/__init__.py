"""Products that are posted to a server: their checks, and how they lie over a catalogue."""
