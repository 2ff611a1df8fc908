"""One exposure against many things: diseases, analytes and variants."""
