"""Any function from a prompt to text as an `Agent`."""
