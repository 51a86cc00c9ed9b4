"""Finding the cells of a text file, and the table among them."""
