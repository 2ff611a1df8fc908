"""How well weight loss is predicted, and from what."""
