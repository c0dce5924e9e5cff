"""`train` and `impostors` on every kind of corpus, on a real cluster."""

import json
import re
import shutil
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import soundfile
from scoring_helpers import validate
from speech_helpers import RATE, samples_of
from tiny_network import write_network
from training_helpers import write_listed_corpus

import spkarchive
from spkarchive.core.models.classes import COMMON
from spkarchive.core.models.model import Tuning
from spkarchive.errors import UserError
from spkarchive.formats.annotations import read_annotations
from spkarchive.indexing.diarizing import decode
from spkarchive.progress import SILENT
from spkarchive.storage.models import load_model
from spkarchive.training import impostors, labelling, thresholds
from spkarchive.training.corpus import find_corpus
from spkarchive.training.examples import Examples, Excerpt, capped, gather
from spkarchive.training.options import CorpusOptions


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    return write_listed_corpus(tmp_path_factory.mktemp("corpus"))


def der_with(model, sample, cluster, folder):
    spkarchive.diarize(audio=[sample / "shows"], output=folder, model=model, cluster=cluster)
    return spkarchive.score_der(reference=sample / "shows", hypothesis=folder).der


@pytest.mark.slow
def test_a_list_with_music_and_noise_gives_a_whole_new_model(
    listed, cli, cluster, sample, tmp_path
):
    model = tmp_path / "model.zip"
    result = cli(
        *("train", listed / "speech.csv", "--music", listed / "music", "--noise", listed / "noise"),
        *("--from-scratch", "--iterations", 4, "-o", model, "--cluster", cluster, "--json"),
    )
    assert result.exit_code == 0, result.stderr
    report = json.loads(result.stdout)
    validate(report, "reports/train")
    assert len(report["history"]) == 5 + 4 + 5
    for steps in report["history"].values():
        assert (np.diff([step["log_likelihood"] for step in steps[1:]]) > 0).all()
    assert [step["gaussians"] for step in report["history"]["UBM common"]] == [1, *[128] * 4]
    assert "log-likelihood" in result.stderr
    assert report["speech_seconds"]["male telephone"] == 0 < report["impostors"]["male telephone"]
    assert load_model(str(model)).provenance["started_from"] is None
    assert list(tmp_path.iterdir()) == [model]
    found = spkarchive.diarize(
        audio=[sample / "shows" / "interview.opus"], output=tmp_path / "turns", model=model
    )
    assert found.shows["interview"].speech_seconds > 0.8 * found.shows["interview"].seconds


@pytest.mark.parametrize("kind", ["unlabelled", "archive"])
def test_retraining_on_shows_still_diarizes_them(kind, sample, sample_archive, cluster, tmp_path):
    model, bundled = tmp_path / "model.zip", load_model(None)
    report = spkarchive.train(
        corpus=[sample_archive if kind == "archive" else sample / "shows"],
        unlabelled=kind == "unlabelled",
        iterations=2,
        output=model,
        cluster=cluster,
    )
    assert report.speech_seconds["female telephone"] > 10
    assert 180 < sum(report.speech_seconds.values()) < 260
    first, last = (step.log_likelihood for step in report.history["UBM common"])
    assert last > first
    trained = load_model(str(model))
    assert trained.statistics_key != bundled.statistics_key
    assert der_with(model, sample, cluster, tmp_path / "turns") < 0.05


@pytest.mark.slow
def test_a_killed_run_on_one_worker_resumes_to_the_same_model(sample, cluster, tmp_path):
    job = {"corpus": [sample / "shows"], "iterations": 6, "seed": 7}
    undisturbed = spkarchive.train(**job, output=tmp_path / "two.zip", cluster=cluster)
    command = [sys.executable, "-m", "spkarchive", "train", sample / "shows", "--seed", "7"]
    command += ["--iterations", "6", "-o", tmp_path / "one.zip"]
    with subprocess.Popen([*command, "--workers", "1"], stderr=subprocess.PIPE, text=True) as run:
        assert any("EM iteration 2 " in line for line in run.stderr)
        run.kill()
    assert not (tmp_path / "one.zip").exists()

    class Notes(spkarchive.progress.Progress):
        def note(self, text):
            notes.append(text)

    notes = []
    resumed = spkarchive.train(
        **job, output=tmp_path / "one.zip", cluster=cluster, progress=Notes()
    )
    assert notes[0].startswith("Resuming after EM iteration")
    assert not any("iteration 1 of" in note for note in notes)
    assert resumed.history == undisturbed.history
    assert resumed.key == undisturbed.key


def test_impostors_are_renewed_under_the_same_ubms(listed, cluster, tmp_path):
    bundled, output = load_model(None), tmp_path / "model.zip"
    spkarchive.impostors(corpus=[listed / "speech.csv"], output=output, cluster=cluster)
    renewed = load_model(str(output))
    assert renewed.statistics_key == bundled.statistics_key
    assert renewed.tuning.clustering != bundled.tuning.clustering
    for new, old in zip(renewed.impostors, bundled.impostors, strict=True):
        assert len(new) >= 150
        assert not (new.rounded[0] == old.rounded).all(axis=(1, 2)).any()


@pytest.mark.parametrize("kind", ["audio", "archive"])
def test_repeated_audio_adds_nothing(kind, sample, cluster, tmp_path):
    """Too little data is the quickest way to learn how much speech training takes."""
    samples = samples_of(sample / "shows/interview.opus")[: 30 * RATE]
    taken = []
    for copies in (1, 2):
        (corpus := tmp_path / f"{copies}").mkdir()
        soundfile.write(corpus / "a.wav", np.tile(samples, copies), RATE)
        if copies > 1:
            soundfile.write(corpus / "b.flac", samples[777:] / 2, RATE)
        if kind == "archive":
            spkarchive.index(audio=[corpus], archive=(corpus := corpus.with_suffix(".archive")))
        with pytest.raises(UserError, match="too little data") as refusal:
            spkarchive.train(corpus=[corpus], output=tmp_path / "model.zip", cluster=cluster)
        taken.append(float(re.search(r"gives ([\d.]+) s", str(refusal.value))[1]))
    assert 20 < taken[0] == pytest.approx(taken[1], abs=2)


@pytest.mark.slow
def test_training_and_tuning_with_both_networks(sample, segmentation_network, cluster, tmp_path):
    report = spkarchive.train(
        corpus=[sample / "shows"],
        unlabelled=True,
        iterations=1,
        segmentation=segmentation_network,
        embedding=write_network(tmp_path / "tiny.onnx"),
        development={"audio": sample / "shows"},
        output=(output := tmp_path / "model.zip"),
        cluster=cluster,
    )
    assert [bool(tuned.network) for tuned in report.tuned] == [False, True]
    assert (model := load_model(str(output))).network is model.segmentation is None


def test_too_little_data_says_what_is_missing_and_what_failed(sample, cluster, tmp_path):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    shutil.copy(sample / "shows" / "interview.opus", corpus)
    (corpus / "broken.mp3").write_text("<html>")
    job = {"corpus": [corpus], "output": tmp_path / "model.zip", "cluster": cluster}
    with pytest.raises(UserError, match=r"(?s)needs \d\d\.\d s more speech.*broken\.mp3"):
        spkarchive.train(**job)
    with pytest.raises(UserError, match="more male studio speech, 9 more male speakers"):
        spkarchive.train(**job, from_scratch=True)
    assert list(tmp_path.iterdir()) == [corpus]


def test_a_file_that_is_no_model_is_never_replaced(sample, cli, tmp_path):
    precious = tmp_path / "notes.txt"
    precious.write_text("keep")
    result = cli("train", sample / "shows", "-o", precious)
    assert (result.exit_code, precious.read_text()) == (1, "keep")
    assert "is not a model" in result.stderr


@pytest.mark.parametrize("seed", range(5))
def test_caps_keep_a_presenter_from_dominating(seed):
    lengths = [30000, 400, 300, 900]
    speakers = [Excerpt(np.arange(n), who, 0, 0) for who, n in enumerate(lengths)]

    def taken(per_speaker, per_show):
        drawn = capped(speakers, per_speaker, per_show, np.random.default_rng(seed))
        return [sum(len(e.blocks) for e in drawn if e.speaker == who) for who in range(4)]

    assert taken(60, 1000) == [600, 400, 300, 600]
    assert 1000 < sum(taken(600, 120)) <= 1200
    assert taken(600, 120)[0] <= 450


def test_a_person_heard_in_many_shows_is_one_impostor():
    rng = np.random.default_rng(0)
    people = rng.normal(size=(60, 500))
    heard = np.vstack([people, people[[3, 3, 7]] + rng.normal(size=(3, 500))])
    assert impostors.distinct(heard).tolist() == [True] * 60 + [False] * 3


def test_two_hosts_heard_daily_are_two_people_and_two_impostors():
    rng, ubm = np.random.default_rng(0), load_model(None).ubms[-1]
    people = rng.normal(size=(40, ubm.means.size))

    def worth(who):
        heard = people[who] + rng.normal(size=(len(who), ubm.means.size))
        rows = np.hstack([np.full((len(who), len(ubm.weights)), 50), heard])
        return impostors.people_among(rows, ubm, people[:0]), impostors.distinct(heard).sum()

    assert worth(np.arange(40)) == (40, 40)
    assert worth(np.arange(300) % 2) == (2, 2)
    assert worth(np.arange(0)) == (1, 0)


@pytest.mark.slow
def test_retraining_on_two_people_spoils_nothing_for_others(shared, cluster, tmp_path):
    dev, model = shared / "radio" / "dev", tmp_path / "model.zip"
    corpus = [dev / "interviews" / "dev_interview1.opus"]
    spkarchive.train(corpus=corpus, unlabelled=True, output=model, cluster=cluster)
    show = dev / "shows" / "dev_show7.opus"
    spkarchive.diarize(audio=[show], output=tmp_path, model=model)
    assert spkarchive.score_der(reference=show.with_suffix(".rttm"), hypothesis=tmp_path).der < 0.05


def test_joined_parts_teach_what_they_would_apart(sample):
    model, rng, parts = load_model(None), np.random.default_rng(0), []
    for show in ("morning", "interview"):
        features = decode(str(sample / "shows" / f"{show}.opus"), None, None).features
        reference = read_annotations(str(sample / "shows"))[show]
        parts.append(gather(features, *labelling.by_reference(features, reference, model), [], rng))
    whole = Examples.joined(parts)
    assert len(set(whole.speaker)) == sum(len(set(part.speaker)) for part in parts)
    for family, member in product(("activity", "conditions", "ubms"), range(4)):
        apart = np.concatenate([part.frames(family, member) for part in parts])
        np.testing.assert_array_equal(whole.frames(family, member), apart)


def test_a_draw_is_the_same_in_any_grouping():
    keys = np.random.default_rng(0).random(50)
    parts = [impostors.Sample(k, k[:, None]) for k in np.split(keys, 10)]
    drawn = parts[0]
    for part in parts[1:]:
        drawn = drawn.joined(part, 12)
    assert sorted(drawn.rows.ravel()) == sorted(keys)[:12]


def test_thresholds_keep_their_place_between_strangers_and_the_same_person():
    def sums(stranger, same):
        return np.tile([[10 * stranger, 10], [4 * same, 4]], (3, 1, 1))

    before = Tuning()
    after = thresholds.carry_over(before, sums(0, 1), sums(0.1, 0.6))
    for table in ("clustering", "tracking"):
        old, new = (getattr(tuning, table)["gmm/statistics"] for tuning in (before, after))
        assert new.threshold == pytest.approx(0.1 + old.threshold / 2)


def test_nuisance_directions_are_orthonormal():
    nuisance = load_model(None).impostors[COMMON].nuisance
    np.testing.assert_allclose(nuisance @ nuisance.T, np.eye(len(nuisance)), atol=1e-3)


def test_one_reference_never_labels_two_recordings(sample, tmp_path):
    for night in ("mon", "tue"):
        (tmp_path / "audio" / night).mkdir(parents=True)
        shutil.copy(sample / "shows" / "morning.opus", tmp_path / "audio" / night)
    job = {"corpus": [tmp_path / "audio"], "reference": sample / "shows", "output": tmp_path / "m"}
    with pytest.raises(UserError, match="both match 'morning'"):
        spkarchive.train(**job)


def test_an_archive_takes_references_and_is_another_corpus_after_a_forget(sample, archive):
    options = CorpusOptions(corpus=[archive], reference=sample / "shows", output="model.zip")
    before = find_corpus(options, SILENT)
    assert all(source.features and source.reference.turns for source in before.sources)
    spkarchive.forget(archive=archive, name="v0001", yes=True)
    assert find_corpus(options, SILENT).fingerprint() != before.fingerprint()


def test_the_annotated_part_of_a_long_log_is_always_learnt_from():
    activity = np.full(90 * 6000, -1)
    activity[-100:] = 0
    features = np.broadcast_to(np.float16(1), (10 * len(activity), 2, 16))
    for seed in range(3):
        assert gather(features, activity, [], [], np.random.default_rng(seed)).activity.size > 30
