"""The browser demo: a thin layer over `realtime`. See docs/demo.md."""
