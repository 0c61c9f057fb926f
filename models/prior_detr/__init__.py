"""Prior-Guided DETR: a deformable DETR with geometric, structural and interaction priors."""
