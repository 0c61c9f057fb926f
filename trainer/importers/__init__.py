"""Other people's data sets → a folder that `trainer.train` reads. See docs/own-data.md."""
