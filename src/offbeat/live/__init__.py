"""Events that arrive after a fit: their stores, and how they join a history or the next fit."""
