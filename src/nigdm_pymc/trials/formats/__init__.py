"""One module for each kind of file. `extensions` chooses among them."""
