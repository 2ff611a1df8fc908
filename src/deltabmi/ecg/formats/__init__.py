"""One module for each kind of ECG file. `ecg.reading` chooses among them."""
