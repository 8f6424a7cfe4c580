"""What a method is, which ones there are, and the adapter that runs any of them."""
