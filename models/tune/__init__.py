"""Tuning: the fastest settings among those that a request leaves open. docs/tuning.md has the rules."""
