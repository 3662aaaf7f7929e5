"""The networks, their inputs and their training. The only package that imports torch."""
