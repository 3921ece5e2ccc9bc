"""What checks need beyond one load: earlier figures, a hold, and a second run before the swap."""
