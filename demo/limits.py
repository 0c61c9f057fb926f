"""What a visitor may ask of the server. The page and docs/limits.md state these."""

GIB = 2**30
UPLOAD_GIB = 2
UNPACKED_GIB = 4
FILES = 5000  # of one upload, and of its zips
SCAN_VOXELS = 512 * 512 * 2048  # a small compressed volume can declare any size
SPARE_DISK_GIB = 1  # that uploads leave free
IDLE_MINUTES = 60
RUNS = 8  # at once, of all visitors
PAGES = 100  # open at once
