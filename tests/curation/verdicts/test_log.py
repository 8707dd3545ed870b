import csv
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

import curation
from curation.core.errors import DatasetError, InputError
from curation.io.locations import bundled_folder
from curation.io.verdict_log import log_hash, standing
from curation.verdicts import Stretch, Verdict, VerdictLog, find_log, read_log
from curation.verdicts.agreement import agreements
from curation.verdicts.event_index import EventIndex
from curation.verdicts.location import log_path
from curation.verdicts.matching import Timeline
from tests.support.reviewed_projects import CLASSES, Project, changes, curate, rows, say


def verdict(clip="a", decision="reject", reviewer="first", **more):
    return Verdict(
        reviewer=reviewer,
        decision=decision,
        clip_id=clip,
        was="siren",
        label={"confirm": "siren", "relabel": "horn"}.get(decision),
        stretch=Stretch(origin_id=clip, origin_hash=clip, end_s=10),
        **more,
    )


@pytest.fixture
def log(tmp_path):
    return VerdictLog(tmp_path / "street.verdicts.jsonl")


decisions = st.sampled_from(["confirm", "reject", "relabel", "unsure"])


@given(st.lists(st.tuples(st.sampled_from("abc"), decisions, st.text())), st.randoms())
def test_order_and_repeats_of_lines_do_not_matter(tmp_path_factory, said, random):
    verdicts = [verdict(clip, decision, note=note) for clip, decision, note in said]
    shuffled = verdicts + verdicts[::2]
    random.shuffle(shuffled)
    log = VerdictLog(tmp_path_factory.mktemp("log") / "verdicts.jsonl")
    log.append(shuffled)
    assert standing(log.read()) == standing(verdicts)
    assert log_hash(log.read()) == log_hash(verdicts)


@pytest.mark.parametrize("keeps_attributes", [True, False])
def test_two_branches_merge_in_git(log, keeps_attributes):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        command = ["git", "-C", log.path.parent, *identity, *arguments]
        return subprocess.run(command, capture_output=True, check=False).returncode

    def commit(clip):
        log.append([verdict(clip)])
        if not keeps_attributes:
            log.path.with_name(".gitattributes").unlink(missing_ok=True)
        git("add", ".")
        git("commit", "-m", clip)

    git("init", "-b", "ours")
    commit("base")
    git("switch", "-c", "theirs")
    commit("theirs")
    git("switch", "ours")
    commit("ours")

    assert (git("merge", "--no-edit", "theirs") == 0) == keeps_attributes
    assert [it.clip_id for it in read_log(log.path)] == ["base", "theirs", "ours"]


@pytest.mark.parametrize("length", [1, 40, -1, None])
def test_a_torn_last_line_loses_nothing_else(log, length):
    log.append([verdict("a")])
    with log.path.open("a") as file:
        file.write(verdict("b").line[:length])
    whole = ["a"] if length else ["a", "b"]
    assert [it.clip_id for it in log.read()] == whole
    log.append([verdict("c")])
    assert [it.clip_id for it in read_log(log.path)] == [*whole, "c"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("clip_id,label", "not a JSON object"),
        ("[]", "not a JSON object"),
        ('{"format_version":3}', "newer sirenkit"),
        (verdict().line.replace("reject", "accept"), "decision"),
        (verdict().line.replace('"end_s":10.0', '"end_s":0'), "must end after"),
    ],
)
def test_a_damaged_line_is_named(log, line, message):
    log.path.write_text(f"{verdict().line}\n{line}\n")
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        log.read()


def test_writers_at_the_same_time_lose_nothing(log):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: VerdictLog(log.path).append([verdict(str(n))]), range(80)))
    assert len(log.read()) == 80


@given(st.lists(st.tuples(decisions, decisions), min_size=2).filter(lambda p: len(set(p)) > 1))
def test_kappa_is_scikit_learns(pairs):
    verdicts = [
        verdict(str(number), decision, reviewer)
        for number, pair in enumerate(pairs)
        for decision, reviewer in zip(pair, ["first", "second"], strict=True)
    ]
    (agreement,) = agreements(verdicts)
    assert agreement.share == sum(a == b for a, b in pairs) / len(pairs)
    assert agreement.kappa == pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True)))


def test_an_id_list_goes_in_and_comes_out_and_balance_draws_none_of_it(tmp_path):
    project = Project(tmp_path).with_clips(1, siren=8, horn=4, other=4)
    steps = CLASSES, {"balance": {"count": 4}}
    before = project.build(*steps)
    sirens = {f"c/siren/{number}.wav" for number in range(8)}
    listed = sorted([min(sirens & rows(before).keys()), *sorted(sirens - rows(before).keys())[:3]])
    (tmp_path / "ids.txt").write_text("\r\n".join([*listed, "c/other/0.wav", "nothing"]))
    importing = "verdicts", "import", before.path, tmp_path / "ids.txt", "--reviewer", "list"

    first = json.loads(curate(*importing, "--json").stdout)
    again = curation.import_false_positives(before.path, tmp_path / "ids.txt", reviewer="list")

    assert (first["added"], first["unmatched"]) == (4, ["c/other/0.wav", "nothing"])
    assert (again.added, again.known) == (0, 4)
    after = project.build(*steps)
    assert {key for key in rows(after) if "siren" in key} == sirens - set(listed)
    assert changes(before, after).keys() == {"removed", "drawn_by_balance"}
    curate("verdicts", "export", after.path, "--out", tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text().split() == listed
    assert "rejected 4" in curate("verdicts", "summary", after.path).stdout


def test_text_stays_text_in_the_csv(tmp_path):
    dataset = Project(tmp_path).with_clips(1, siren=1, other=1).build()
    say(dataset, "c/siren/0.wav", "reject", "@first", note='=1+1,"two"\nlines')
    curation.export_verdicts(dataset.path, tmp_path / "verdicts.csv")
    with (tmp_path / "verdicts.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["reviewer"], row["note"]) == ("'@first", '\'=1+1,"two"\nlines')


def test_where_the_log_is(tmp_path, monkeypatch):
    project = Project(tmp_path / "project").with_clips(1, siren=1, other=1)
    moved = project.build().path.rename(tmp_path / "moved")
    assert find_log(moved) == project.log
    (project.folder / "street.yaml").unlink()
    with pytest.raises(DatasetError, match="--verdicts"):
        find_log(moved)
    monkeypatch.chdir(tmp_path)
    assert log_path(curation.load_recipe("demo")) == tmp_path / "manifests/demo/verdicts.jsonl"


spans = st.tuples(st.integers(0, 400), st.none() | st.integers(1, 400))


@given(st.lists(spans), spans)
def test_a_timeline_finds_what_comparing_with_every_verdict_finds(said, asked):
    def stretch(start, length):
        end_s = length and (start + length) / 8
        return Stretch(origin_id="a", origin_hash="a", start_s=start / 8, end_s=end_s)

    verdicts = [verdict().model_copy(update={"stretch": stretch(*span)}) for span in said]
    start_s, end_s = stretch(*asked).span_s
    expected = [v for v in verdicts if v.stretch.start_s < end_s and v.stretch.span_s[1] > start_s]
    assert sorted(map(id, Timeline(verdicts).overlapping(stretch(*asked)))) == sorted(
        map(id, expected)
    )


@given(
    st.lists(st.tuples(st.booleans(), st.integers(0, 40), st.integers(1, 9), st.sampled_from("ab")))
)
def test_an_event_index_covers_what_a_grid_of_seconds_does(changes):
    index, grid = EventIndex(), set()
    for is_added, onset_s, length_s, label in changes:
        span = {"onset_s": onset_s, "offset_s": onset_s + length_s, "label": label}
        seconds = {(label, second) for second in range(onset_s, onset_s + length_s)}
        index.add([span]) if is_added else index.cut(span)
        grid = grid | seconds if is_added else grid - seconds
    events = index.to_list()
    assert {(e["label"], n) for e in events for n in range(e["onset_s"], e["offset_s"])} == grid
    assert index.total_s("a") + index.total_s("b") == len(grid)


def test_a_bundled_recipe_brings_its_verdicts_and_keeps_the_users(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipe = curation.load_recipe("siren-sesa")
    bundled = (bundled_folder("manifests") / "siren-sesa/verdicts.jsonl").read_text()

    log = log_path(recipe)

    assert (log.is_relative_to(tmp_path), log.read_text()) == (True, bundled)
    log.write_text(edited := bundled.partition("\n")[2])
    assert log_path(recipe).read_text() == edited
