"""How the answer is offered: routes, command line, database, page and widget."""
