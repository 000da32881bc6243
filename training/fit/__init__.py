"""From measurements to a trained predictor."""
