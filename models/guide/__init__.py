"""The buying guide: what to buy, what will run, and curves."""
