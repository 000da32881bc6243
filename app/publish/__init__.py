"""The guide's answers as tables and charts: one description, written as text, Markdown, CSV or SVG."""
