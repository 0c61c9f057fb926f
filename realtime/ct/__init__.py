"""Chest CT: from a scan on disk, through a sweep of its slices, to nodules in millimetres."""
