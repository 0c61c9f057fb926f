"""The parts of measuring a detector on stills: matching, curves, intervals, and pictures of the result."""
