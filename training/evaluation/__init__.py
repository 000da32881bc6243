"""How accurate the predictor and the checker are on contributors that the fit has not seen."""
