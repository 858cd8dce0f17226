"""The kinds of file that can be read. `extensions` chooses among them."""
