"""Models of tables: scikit-learn estimators, and the adapter that cross-fits and stores them."""
