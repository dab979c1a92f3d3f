"""The one route from a decreasing weight and a threshold to the curve at large sizes."""
