"""How MSDet learns from CT slices."""
