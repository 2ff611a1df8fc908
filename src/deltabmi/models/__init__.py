"""Models behind one interface: prepare, fit, score, save, load."""
