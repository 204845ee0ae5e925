"""What is learned from a whole table, and then used to judge each batch of its series."""
