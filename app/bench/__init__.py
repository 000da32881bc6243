"""Measuring a model's speed with llama-bench or a running server. Only the command line may import this."""
