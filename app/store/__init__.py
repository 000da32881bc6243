"""The database: submissions, keys, predictor versions and operator data."""
