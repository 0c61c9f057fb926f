from rich.progress import Progress


def interrupted_after(steps):
    """A progress bar at which the user presses Ctrl-C."""
    progress, done = Progress(disable=True), []

    def update(*_, **__):
        if len(done) == steps:
            raise KeyboardInterrupt
        done.append(True)

    progress.update = update
    return progress
