"""The home of the browser demo, a thin layer over `realtime`. This release has no demo yet."""
