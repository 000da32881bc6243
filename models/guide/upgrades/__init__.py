"""What an upgrade gains over the reader's own machine: more RAM, another card, or something new."""
