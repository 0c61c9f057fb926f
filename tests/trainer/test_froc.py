import gzip
import re
import subprocess
import sys
from xml.etree import ElementTree

import msgspec
import numpy as np
import pytest

from models.bundle import open_bundle, seal_bundle
from models.card import TrainingData, patient_key
from models.errors import UserError
from tests.support import SHARED, assert_one_line_error, needs_real_data, run
from trainer.froc import main
from trainer.luna16.curve import CPM_POINTS, measure_froc
from trainer.luna16.scoring import ScanOutcome, judge_scan
from trainer.luna16.tables import read_marks

NODULES = "seriesuid,coordX,coordY,coordZ,diameter_mm\n"
FINDINGS = "seriesuid,coordX,coordY,coordZ,probability\n"
CLEAN = NODULES + "1.2.3,-1.5,2,3,4.25\n1.2.4,5,6,7,-1\n1.2.3,8,9,10,11\n"
SCANS = "scan,status,seriesuid,nodules,in_training,detail\n"


def along_x(*marks):
    return np.array([(x, 0, 0, last) for x, last in marks], float).reshape(-1, 4)


def scan(nodules, hits=(), false=()):
    return ScanOutcome(nodules, np.array(hits, float), np.array(false, float), ignored=0, doubles=0, over_limit=0)


def seven(*outcomes):
    froc = measure_froc(list(outcomes))
    return [froc.sensitivity[index].value for index in CPM_POINTS.values()]


def flags(files):
    return [part for name, path in files.items() for part in (f"--{name}", path)]


@pytest.fixture
def files(tmp_path):
    """Scan a's nodule is found, b's is missed, and c has a false positive that outscores the hit."""
    tables = {
        "findings": FINDINGS + "a,0,0,0,0.8\nc,0,0,0,0.9\n",
        "annotations": NODULES + "a,0,0,0,6\nb,0,0,0,6\n",
        "excluded": NODULES,
        "series": "a\nb\nc\n",
    }
    for name, text in tables.items():
        (tmp_path / f"{name}.csv").write_text(text)
    return {name: tmp_path / f"{name}.csv" for name in tables}


@pytest.fixture
def evaluate(files, capsys):
    """Runs the command with some tables rewritten, and gives the first figure on each line, by name."""

    def figures(plot=None, model=None, **tables):
        for name, text in tables.items():
            files[name].write_text(text)
        main(**files, plot=plot, model=model)
        return dict(re.findall(r"^(.+?) +([\d.]+)(?:  .*)?$", capsys.readouterr().out, re.MULTILINE))

    return figures


@needs_real_data
def test_the_published_submission_scores_as_with_the_official_script():
    folder = SHARED / "data" / "luna16-froc"
    names = {
        "findings": "deeplung-submission.csv.gz",
        "annotations": "annotations.csv",
        "excluded": "annotations_excluded.csv.gz",
        "series": "seriesuids.csv",
    }
    result = run("trainer.froc", *flags({flag: folder / name for flag, name in names.items()}))
    lines = result.stdout.splitlines()
    assert [int(line.split()[-1]) for line in lines[:7]] == [888, 1186, 1136, 46078, 50, 5308, 186]
    assert [float(line.split()[1]) for line in lines[10:17]] == [0.692, 0.769, 0.824, 0.865, 0.893, 0.917, 0.933]
    assert (lines[-1], result.stderr) == ("CPM 0.842", "")


def test_the_command_runs_without_the_training_packages_and_warns_on_stderr(files, tmp_path):
    files["series"].write_text(SCANS + "a,complete,a,1,0,\nb,complete,b,0,1,\nc,complete,c,1,0,\n")
    code = (
        "import runpy, sys; sys.modules.update(dict.fromkeys(['torch', 'scipy', 'sklearn', 'pandas', 'matplotlib']));"
        "runpy.run_module('trainer.froc', run_name='__main__', alter_sys=True)"
    )
    command = [sys.executable, "-c", code, *flags(files), "--plot", tmp_path / "froc.svg"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.splitlines()[-1] == "CPM 0.714"
    assert result.stderr == "warning: left out scans of patients that the model was trained on: 1\n"


def test_no_nodules_at_all_is_one_line(files):
    files["annotations"].write_text(NODULES + "other,0,0,0,6\n")
    assert_one_line_error(run("trainer.froc", *flags(files)), "no annotated nodule")


def test_a_finding_must_lie_strictly_within_the_radius():
    findings = np.array([(3, 4, 0, 0.9), (3, 3, 3, 0.8), (0, 0, 4.99, 0.7)])
    outcome = judge_scan(findings, along_x((0, 10)), along_x())
    assert (outcome.hit_scores.tolist(), outcome.false_scores.tolist()) == ([0.7], [0.9, 0.8])


def test_a_nodule_takes_its_best_finding_and_the_rest_are_not_false():
    outcome = judge_scan(along_x((0, 0.2), (1, 0.9), (2, 0.5)), along_x((0, 10)), along_x())
    assert (outcome.hit_scores.tolist(), outcome.doubles, len(outcome.false_scores)) == ([0.9], 2, 0)


def test_one_finding_can_find_two_nodules():
    outcome = judge_scan(along_x((2, 0.9)), along_x((0, 10), (4, 10), (50, 10)), along_x())
    assert (outcome.hit_scores.tolist(), outcome.doubles, outcome.nodules) == ([0.9, 0.9], 0, 3)


def test_excluded_findings_count_neither_way_and_hide_no_nodule():
    excluded = along_x((0, -1), (100, -1), (100, -1), (200, 4))
    findings = along_x((0, 0.9), (104.9, 0.8), (105.1, 0.7), (201.9, 0.6), (202.1, 0.5))
    outcome = judge_scan(findings, along_x((0, 6)), excluded)
    assert (outcome.hit_scores.tolist(), outcome.ignored, outcome.false_scores.tolist()) == ([0.9], 2, [0.7, 0.5])


@pytest.mark.parametrize(("scores", "kept"), [([1] * 100, 100), (range(101), 100), ([1] * 4 + [2] * 98, 98)])
def test_only_the_best_100_findings_count_and_ties_across_the_limit_go(scores, kept):
    outcome = judge_scan(along_x(*((0, score) for score in scores)), along_x(), along_x())
    assert sorted(outcome.false_scores) == list(scores)[-kept:]
    assert outcome.over_limit == len(scores) - kept


def test_the_curve_is_read_at_the_top_of_a_step_and_stays_level_after_its_end():
    assert seven(scan(4, [0.9, 0.7, 0.6], [0.8]), scan(0)) == [0.25, 0.25, 0.75, 0.75, 0.75, 0.75, 0.75]


def test_tied_scores_enter_together():
    assert seven(scan(1, [0.5], [0.5, 0.5])) == [1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 1, 1]


@pytest.mark.parametrize(("outcome", "expected"), [(scan(2, [0.1]), 0.5), (scan(2, [], [0.1]), 0), (scan(2), 0)])
def test_a_curve_without_false_positives_or_hits_is_level(outcome, expected):
    assert seven(outcome, scan(0), scan(0)) == [expected] * 7


def test_resamples_without_a_nodule_do_not_widen_the_interval():
    assert measure_froc([scan(1, [0.9]), scan(0), scan(0)]).cpm == (1, 1, 1)


def test_the_interval_is_seeded_and_resamples_whole_scans():
    outcomes = [scan(4, [0.9] * 4), scan(4)] * 50
    cpm = measure_froc(outcomes).cpm
    assert cpm == pytest.approx((0.5, 0.4, 0.6), abs=0.011)  # binomial over 100 scans; 400 nodules would give ±0.05
    assert measure_froc(outcomes).cpm == cpm


def test_false_positives_are_resampled_with_their_scan():
    at_one = measure_froc([scan(1, [0.5]), scan(1, [0.5], [0.9, 0.9])]).sensitivity[CPM_POINTS["1"]]
    assert at_one == (1, 0, 1)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        ("\n" + CLEAN.replace("\n", "\n\n,,,,\n")).encode(),
        CLEAN.upper().replace(",", " , ").encode(),
        CLEAN.replace(",", "\t").encode(),
        b"seriesuid;coordX;coordY;coordZ;diameter_mm\n1.2.3;-1,5;2;3;4,25\n1.2.4;5;6;7;-1\n1.2.3;8;9;10;11",
        b"diameter_mm,note,coordZ,coordY,coordX,seriesuid\n"
        b'4.25,"a, b",3,2,-1.5,1.2.3\n-1,,7,6,5,1.2.4\n11,,10,9,8,1.2.3',
    ],
    ids=["clean", "gzip", "windows", "blank lines", "case and spaces", "tabs", "decimal commas", "other columns"],
)
def test_tables_read_the_same_however_they_were_saved(tmp_path, data):
    (tmp_path / "table").write_bytes(data)
    marks = {uid: rows.tolist() for uid, rows in read_marks(tmp_path / "table", "diameter_mm").items()}
    assert marks == {"1.2.3": [[-1.5, 2, 3, 4.25], [8, 9, 10, 11]], "1.2.4": [[5, 6, 7, -1]]}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "no column seriesuid"),
        (FINDINGS.encode(), "no column diameter_mm"),
        (b"coordX," + NODULES.encode(), "2 columns named coordX"),
        (f"{NODULES}\na,nan,0,0,5".encode(), "line 3: coordX is 'nan'"),
        (f"{NODULES}a,0,0,0,inf".encode(), "line 2: diameter_mm is 'inf'"),
        (f"{NODULES}a,0,0,0".encode(), "line 2: diameter_mm is empty"),
        (f"{NODULES},0,0,0,5".encode(), "line 2: seriesuid is empty"),
        (f"{NODULES}a,0,5,0,0,5".encode(), "line 2 has 6 cells"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged gzip"),
    ],
)
def test_a_faulty_table_is_named_with_its_fault(tmp_path, data, words):
    (tmp_path / "table.csv").write_bytes(data)
    with pytest.raises(UserError, match=rf"table\.csv.*{words}"):
        read_marks(tmp_path / "table.csv", "diameter_mm")


def test_a_uid_protected_from_spreadsheets_still_matches(evaluate):
    figures = evaluate(
        findings=FINDINGS + "'-a,0,0,0,0.8\n'b,0,0,0,0.8\n",
        annotations=NODULES + "-a,0,0,0,6\nb,0,0,0,6\n",
        series="seriesuid\n'-a\nb\n",
    )
    assert (figures["true positives"], figures["misses"]) == ("1", "1")


def test_scans_that_were_not_examined_are_left_out(evaluate, caplog):
    rows = "1,complete,a,1,0,\n2,failed,b,,,unreadable\n3,incomplete,c,1,0,thick slices\n4,skipped,,,,no CT\n"
    figures = evaluate(series=SCANS + rows)
    assert (figures["scans"], figures["nodules"]) == ("2", "1")
    assert caplog.messages == ["warning: left out scans that were not examined: 2"]


def test_unlisted_findings_and_repeated_series_are_left_out(evaluate, caplog):
    figures = evaluate(series="a\nb\na\n")
    assert (figures["scans"], figures["false positives"], figures["CPM"]) == ("2", "0", "0.500")
    assert re.search(r"repeated series .*: 1\n.*does not list: 1\n", caplog.text)


def test_no_findings_score_zero(evaluate):
    assert evaluate(findings=FINDINGS)["CPM"] == "0.000"


def test_one_flagged_finding_leaves_out_its_whole_scan(evaluate, caplog):
    rows = "a,0,0,0,0.8,0\nb,50,0,0,0.9,1\nb,60,0,0,0.9,0\n"
    figures = evaluate(findings=FINDINGS.replace("\n", ",in_training\n") + rows)
    assert (figures["scans"], figures["nodules"], figures["false positives"]) == ("2", "1", "0")
    assert "trained on: 1" in caplog.text


def test_the_model_card_names_the_scans_to_leave_out(evaluate, bundle_copy, caplog):
    data = TrainingData("scans", images=1, nodules=1, credit="", patients=[patient_key("b"), patient_key("c")])
    seal_bundle(bundle_copy, msgspec.structs.replace(open_bundle(bundle_copy).card, training_data=[data]))
    figures = evaluate(model=str(bundle_copy))
    assert (figures["scans"], figures["CPM"]) == ("1", "1.000")
    assert "trained on: 2" in caplog.text


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({"series": "b\n"}, "no series in .* is listed"),
        ({"series": SCANS + "1,failed,a,,,\n"}, "no scan that was examined"),
        ({"series": "seriesuid,in_training\na,1\nc,1\n"}, "trained on every scan"),
        ({"series": "seriesuid,in_training\na,perhaps\n"}, "line 2: in_training is 'perhaps'"),
        ({"series": "SeriesInstanceUID\n1.2.3\n"}, "line 1: .* header"),
        ({"annotations": CLEAN}, "swapped"),
    ],
)
def test_tables_that_do_not_fit_together_are_refused(evaluate, tables, words):
    with pytest.raises(UserError, match=words):
        evaluate(**tables)


def test_the_plot_puts_the_curve_on_a_log_axis_and_replaces_an_earlier_plot(evaluate, tmp_path):
    plot = tmp_path / "new" / "froc.svg"
    evaluate(plot, series="a\nb\n")
    evaluate(plot, series="a\nb\nc\n")
    svg = ElementTree.parse(plot)
    labels = {text.text: text.attrib for text in svg.iterfind("{*}text")}
    curve, band = (
        np.array([point.split(",") for point in svg.find(f"*[@id='{name}']").get("points").split()], float)
        for name in ("curve", "band")
    )
    ticks = [float(labels[rate]["x"]) for rate in CPM_POINTS]
    assert ticks == pytest.approx(np.linspace(curve[0, 0], curve[-1, 0], 7))
    heights = [float(labels[sensitivity]["y"]) for sensitivity in ["0.0"] * 2 + ["0.5"] * 5]
    assert np.interp(ticks, *curve.T).tolist() == heights
    assert (band[:, 1].min(), band[:, 1].max()) == (float(labels["1.0"]["y"]), float(labels["0.0"]["y"]))


@pytest.mark.parametrize("name", ["findings.csv", "notes.svg", "froc.png"])
def test_the_plot_replaces_nothing_but_an_svg(evaluate, tmp_path, name):
    (tmp_path / "notes.svg").write_text("<notes/>")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UserError, match="--plot"):
        evaluate(tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
