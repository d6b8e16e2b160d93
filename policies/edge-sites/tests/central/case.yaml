target: central
