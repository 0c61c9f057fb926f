"""Prior-Guided DETR rewritten for one picture on a CPU: what a bundle's INT8 graph is traced from."""
