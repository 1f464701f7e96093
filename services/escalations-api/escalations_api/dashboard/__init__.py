"""The pages. They hold no data of their own: their scripts call the public APIs as whoever signed in."""
