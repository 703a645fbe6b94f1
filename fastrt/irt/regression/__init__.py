"""Response models in which every person has their own normal prior."""
