"""The compiled code of the item models: numbers in, numbers out."""
