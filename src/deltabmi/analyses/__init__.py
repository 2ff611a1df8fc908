"""One module per research question: options in, Findings out."""
