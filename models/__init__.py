"""The answer: catalogue, names, memory, roofline, correction, intervals and plausibility."""
