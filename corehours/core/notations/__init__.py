"""Small languages that the tables keep as the schedulers write them."""
