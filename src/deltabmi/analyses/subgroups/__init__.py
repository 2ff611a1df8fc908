"""What the subgroups of a model are like, and what becomes of them."""
