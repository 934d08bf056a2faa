"""The networks, their losses and the trained `Model`. Nothing here reads or writes files."""
