"""One module per command, each a plain function of a composed config."""
