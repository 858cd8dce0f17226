"""One module for each kind of file. `files` chooses among them."""
