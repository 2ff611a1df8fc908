"""Reading, preprocessing and caching ECG signals."""
