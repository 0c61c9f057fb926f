"""What each of a paper's modules adds: a recipe's variants, their training, and the table of results."""
