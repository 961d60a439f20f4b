"""Reading a table in any format as blocks of checked cells. Start at `reader`."""
