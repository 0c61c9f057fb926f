"""The page, and the server behind it."""

import os

# Gradio takes dozens of settings from the environment, some as it is imported. Among them are a public tunnel,
# folders to serve, and a code editor. None of them applies here.
for _name in [name for name in os.environ if name.upper().startswith("GRADIO_")]:
    del os.environ[_name]
os.environ.update(GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1")
