"""What an offer costs to buy whole, to run, and against renting."""
