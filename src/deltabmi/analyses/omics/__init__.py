"""What a BMI inferred from blood says: its analytes, and the people in whom it departs from the measured one."""
