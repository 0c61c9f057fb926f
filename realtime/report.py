"""python -m realtime.report"""

from pathlib import Path

from models.command_line import run_command
from models.documents import read_document, write_json
from models.errors import UserError
from realtime.outputs import REPORT, SETUP, SUMMARY


def main(folder: Path, /) -> None:
    """Make the table, the report and run.json of an ultrasound run that was killed or ran out of disk space.

    Args:
        folder: The run's folder.
    """
    from realtime.findings import save_findings  # here, since --help needs neither
    from realtime.summary import RunSummary, Setup

    remedy = "give the folder of an ultrasound run"
    written = read_document(folder / SUMMARY, RunSummary, remedy) if (folder / SUMMARY).exists() else None
    if written and written.status != "interrupted" and (folder / REPORT).exists():
        raise UserError(f"{folder} has its report already; delete {REPORT} to have it and the table made again")
    setup = read_document(folder / SETUP, Setup, remedy)
    write_json(folder / SUMMARY, save_findings(folder, written or setup.run, setup))
    print(f"Report: {folder / REPORT}")


if __name__ == "__main__":
    run_command(main)
