"""Reading and writing files, and importing the code of users."""
