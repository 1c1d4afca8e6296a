"""Networks that predict the response to growth hormone (Smyczyńska et al. 2018)."""
