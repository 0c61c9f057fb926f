"""Ways of running a bundle. A backend is one module here, named as on the command line."""
