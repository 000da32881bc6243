"""How the predictor is learned: measurements, file readers, fitting and evaluation."""
