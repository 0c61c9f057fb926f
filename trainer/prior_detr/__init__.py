"""How Prior-Guided DETR learns from ultrasound."""
