"""The LH pulse generator of Voliotis et al. (2024): an on-off signal over basal noise."""
