"""MSDet: Receptive Field Enhanced Multiscale Detection for Tiny Pulmonary Nodule."""
