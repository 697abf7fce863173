"""Every format holds the same records, and users' names stay text in each."""

import csv
import io
import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from PIL import Image
from rich.console import Console

from edgebench.basics.errors import InputError
from edgebench.report.charts.panels import detail_panels
from edgebench.report.contents import Contents
from edgebench.report.entries import run_date
from edgebench.report.figures import Span, count, file_size, milliseconds, number
from edgebench.report.terminal import results_table
from edgebench.report.writing import choose_format, contents_for, render, write_report
from tests.report.made_up import HOSTILE, baseline, build_log, crowd, record, saved_run, unsaved_run, without

SVG = "{http://www.w3.org/2000/svg}"
SHOWN = HOSTILE.replace("\x1b", " ")


@pytest.fixture
def hostile():
    records = [baseline(), record(HOSTILE, 4, warnings=[HOSTILE]), record("broken", 1, status="failed", error=HOSTILE)]
    return Contents([unsaved_run(records, title=HOSTILE, command=HOSTILE)])


def printed(run):
    console = Console(file=io.StringIO(), width=80, color_system=None)
    console.print(results_table(run), crop=False)
    return console.file.getvalue()


def svg_parts(text, name):
    groups = ElementTree.fromstring(text).iter(f"{SVG}g")
    return [part for group in groups if name in group.get("class", "").split() for part in group]


def test_the_terminal_s_table_fits_80_columns_with_no_figure_cut():
    long = record("mobilenetv2_100.ra_in1k-pruned-and-distilled-int8", 1234.5, -12.34, energy_mj=1234.0)
    text = printed(unsaved_run([*crowd(2), long]))
    assert max(map(len, text.splitlines())) <= 80
    assert long.name in text
    assert " \n" not in text
    assert all(figure in text for figure in ("1,234", "82.66%", "−12.34", "0.00810×"))


def test_the_terminal_marks_the_choice_and_gives_reasons_but_no_figures_for_a_failure():
    failed = record("broken", 7.77, status="failed", error="It ran out of memory.")
    lines = printed(unsaved_run([baseline(), record("tiny", 2), failed])).splitlines()
    assert [line.split() for line in lines if line.startswith("*")] == [
        ["*", "tiny", "2.00", "±2%", "5.00×", "95.00%", "0.00", "48.0", "120", "kB"]
    ]
    assert "x broken: It ran out of memory." in map(str.strip, lines)
    assert "7.77" not in "".join(lines)


def test_the_terminal_gives_a_reason_once_and_a_long_path_whole():
    path = "/results" + "/a-long-folder" * 8 + "/model.onnx"
    text = printed(unsaved_run([baseline(), record("tiny", 2, artifact=path, warnings=["It was hot."])]))
    assert text.count("It was hot.") == 1
    assert text.endswith(f"File: {path}\n")


def test_the_terminal_takes_no_name_for_markup_or_an_escape_code(hostile):
    text = printed(hostile.runs[0])
    assert "[bold red]" in text
    assert "\x1b" not in text


def test_csv_has_no_formula_and_keeps_numbers_as_numbers(hostile):
    rows = list(csv.DictReader(io.StringIO(render(hostile, "csv"))))
    assert rows[1]["name"] == rows[1]["warnings"] == f"'{HOSTILE}"
    assert float(rows[1]["accuracy_change_low"]) == -0.003
    assert rows[1]["p99_ms"] == ""


def test_json_has_the_names_as_they_are_and_null_for_what_was_not_measured(hostile):
    document = json.loads(render(hostile, "json"))
    assert [each["name"] for each in document["measurements"]] == ["baseline", HOSTILE, "broken"]
    assert document["measurements"][0]["p99_ms"] is None
    assert document["answers"][0]["name"] == HOSTILE
    assert "winner" not in document


def test_markdown_renders_names_as_text(hostile):
    tokens = MarkdownIt("commonmark").enable("table").parse(render(hostile, "md"))
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close", "code_inline"}
    assert [child.content for child in inline].count(SHOWN) == 4  # the title, a remark, a cell and the command


def test_the_page_holds_no_markup_of_the_user_s_and_names_no_address(hostile):
    page = render(hostile, "html")
    assert "<img src=x" not in page
    assert page.count("</script>") == 3
    assert 'src="' not in page[: page.index("<script")]


def test_svg_shows_names_as_text(hostile):
    root = ElementTree.fromstring(render(hostile, "svg"))
    assert any("<img src=x" in (element.text or "") for element in root.iter(f"{SVG}text"))
    assert not [element for element in root.iter() if element.tag.endswith(("img", "script"))]


def test_png_is_a_picture_with_the_points_in_it():
    picture = Image.open(io.BytesIO(render(Contents([unsaved_run([baseline(), record("tiny", 2)])]), "png")))
    assert picture.width > 1500
    assert (0x25, 0x63, 0xD9) in {color for _, color in picture.convert("RGB").getcolors(1 << 20)}


def test_the_front_passes_through_the_points_that_nothing_beats():
    records = [baseline(), record("beaten", 6, -2), record("good", 4, -1), record("quick", 1, -5)]
    drawn = render(Contents([unsaved_run(records)]), "svg")
    spots = sorted(
        tuple(map(float, dot.get("transform")[10:-1].split(","))) for dot in svg_parts(drawn, "dots")
    )  # quick, good, beaten, baseline
    (line,) = svg_parts(drawn, "front_line")
    corners = [tuple(map(float, corner.split(","))) for corner in line.get("d")[1:].split("L")]
    on_front = [any(corner == pytest.approx(spot, abs=0.01) for corner in corners) for spot in spots]
    assert on_front == [True, True, False, True]
    assert "Latency (ms), log scale" in drawn


def test_records_on_different_data_never_share_a_front():
    other = {"data": "night", "data_id": "night-1"}
    runs = [unsaved_run([baseline(), record("a", 5)]), unsaved_run([baseline(**other), record("b", 2, **other)], day=1)]
    drawn = render(Contents(runs), "svg")
    assert len(svg_parts(drawn, "front_line")) == 2
    assert "On night" in drawn
    assert "On photos" in drawn


@pytest.mark.parametrize(
    ("chart", "words"),
    [
        ("energy", "Energy for one inference (mJ)"),
        ("history", "Peak memory (MiB)"),
        ("startup", "first call"),
        ("distribution", "Latency over its own median"),
        ("phases", "loading"),
        ("operators", "Conv"),
        ("counts", "MACs (millions)"),
        ("thermal", "Temperature (°C)"),
        ("classes", "Recall (%)"),
        ("sensitivity", "75% cut"),
        ("widths", "layer4.1.conv1"),
        ("training", "Validation accuracy (%)"),
    ],
)
def test_each_chart_is_drawn(chart, words):
    runs = [unsaved_run(crowd(2), day, builds={"pruned-1": build_log()}) for day in (0, 1)]
    drawn = render(Contents(runs), "svg", chart)
    assert words in drawn
    assert "NaN" not in drawn


def test_a_very_long_history_lists_the_newest_records_and_charts_them_all(monkeypatch):
    monkeypatch.setattr("edgebench.report.contents.MOST_DRAWN", 3)
    runs = [unsaved_run([baseline(10 + day)], day) for day in range(5)]
    contents = contents_for("html", reversed(runs), None, [])
    page = render(contents, "html")
    assert (len(contents.runs), contents.subtitle) == (3, Contents(runs).subtitle)
    assert page.count('<th scope="row">') == 3
    assert "holds the newest 3 records" in page
    latencies = [row for row in detail_panels(contents)[0].views[0].rows if row["part"] == "Latency (ms)"]
    assert [(row["y"], row.get("id")) for row in latencies] == [(14, 0), (13, 1), (12, 2), (11, None), (10, None)]
    assert latencies[-1]["tip"] == f"baseline, {run_date(runs[0])}: 10.0"
    assert len(render(contents_for("csv", reversed(runs), None, []), "csv").splitlines()) == 6


def test_a_thinned_history_keeps_its_spikes(monkeypatch):
    monkeypatch.setattr("edgebench.report.contents.MOST_DRAWN", 1)
    monkeypatch.setattr("edgebench.report.charts.over_time.MOST_STRETCHES", 2)
    runs = [unsaved_run([baseline({3: 99, 15: 1}.get(day, 10))], day) for day in range(21)]
    rows = detail_panels(contents_for("html", reversed(runs), None, []))[0].views[0].rows
    assert [row["y"] for row in rows if row["part"] == "Latency (ms)"] == [10, 1, 10, 10, 99]


def test_an_old_run_keeps_its_answer_its_damage_and_its_files_in_a_long_history(monkeypatch, tmp_path):
    monkeypatch.setattr("edgebench.report.contents.MOST_DRAWN", 1)
    runs = [saved_run(tmp_path, [baseline(10 + day)], day, title="new" if day > 1 else "old") for day in range(4)]
    runs[0].problems.append("A record is damaged.")
    contents = contents_for("html", reversed(runs), None, [])
    assert contents.runs == [runs[3], runs[1]]
    assert [each.sentence for each in contents.answers] == [each.sentence for each in Contents(runs).answers]
    assert "A record is damaged." in render(contents, "html")
    with pytest.raises(InputError, match="part of a saved run"):
        write_report(contents, "html", runs[0].folder / "manifest.json")


def test_a_chart_that_the_run_lacks_is_refused():
    with pytest.raises(InputError, match=r"no chart 'thermal'\. Choose from: latency, memory, size"):
        render(Contents([unsaved_run([baseline()])]), "png", "thermal")


@pytest.mark.parametrize("format", ["html", "md", "csv", "json"])
def test_runs_with_little_or_nothing_in_them_still_give_a_report(format):
    bare = without(baseline(), "accuracy", "peak", "size", "data", "metric", "median_low", "median_high", "artifact")
    runs = [unsaved_run([]), unsaved_run([bare], 1), unsaved_run([record("lost", 1, status="failed")], 2, title="b")]
    assert "lost" in render(Contents(runs), format)
    assert render(Contents(runs[:1]), format)


def test_a_report_never_replaces_part_of_a_run(tmp_path):
    run = saved_run(tmp_path, [baseline()])
    for path in (run.folder / "manifest.json", next(run.folder.glob("records/*"))):
        with pytest.raises(InputError, match="part of a saved run"):
            write_report(Contents([run]), "json", path)
    assert write_report(Contents([run]), "json", run.folder / "report.json").exists()


def test_the_format_follows_the_file_s_ending(tmp_path):
    assert choose_format(None, tmp_path / "a.PNG") == "png"
    assert choose_format("Markdown", tmp_path / "a.txt") == "md"
    with pytest.raises(InputError, match="no report format 'pdf'"):
        choose_format(None, tmp_path / "a.pdf")
    with pytest.raises(InputError, match="does not fit"):
        choose_format("csv", tmp_path / "a.html")


def test_an_interval_drops_its_first_unit_only_where_it_is_the_same():
    assert Span(2, 1, 3).ends(milliseconds) == "1.00 to 3.00 ms"
    assert Span(0.1, 0.09, 0.11).ends(milliseconds) == "90.0 µs to 0.110 ms"


def test_figures_keep_three_digits_across_a_power_of_ten():
    assert [number(value) for value in (0.012345, 9.996, 99.96, 12345.6)] == ["0.0123", "10.0", "100", "12,346"]
    assert [file_size(999), file_size(999_700), count(1_500_000_000)] == ["999 B", "1.00 MB", "1.50 G"]
