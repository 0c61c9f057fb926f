"""The networks, their pre- and post-processing, and model bundles. Importing this loads no PyTorch."""
