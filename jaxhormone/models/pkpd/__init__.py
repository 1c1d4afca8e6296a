"""Population PK/PD of dexamethasone and cortisol (Held et al. 2019), and the suppression test."""
