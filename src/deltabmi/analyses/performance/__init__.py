"""How well a model predicts its target."""
