"""What a visitor may ask of the server. The page and docs/demo.md state these."""

from realtime.ct.reading import voxels

GIB = 2**30
UPLOAD_GIB = 2
UNPACKED_GIB = 4
FILES = 5000  # of one upload, and of its zips
SCAN_VOXELS = 512 * 512 * 2048
SPARE_DISK_GIB = 1  # that uploads leave free
IDLE_MINUTES = 60
RUNS = 8  # at once, of all visitors
PAGES = 100  # open at once


def limit_scan_size() -> None:
    """For this process. A small compressed volume can declare any size, and every reader checks this one first."""
    voxels.MAX_VOXELS = SCAN_VOXELS
