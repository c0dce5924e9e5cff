"""`tune`, on the bundled sample."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scoring_helpers import validate
from tiny_network import write_network

import spkarchive
from spkarchive.archive.labels import Labels
from spkarchive.compute.pool import InProcessPool
from spkarchive.core.recognition.backend import Backend
from spkarchive.core.recognition.confidence import log_odds
from spkarchive.formats.audio import AudioReader
from spkarchive.progress import Progress
from spkarchive.storage.models import load_model, save_model
from spkarchive.training.options import AnnotatedShows
from spkarchive.tuning.compensation import compensated
from spkarchive.tuning.shows import RunContext, decoded, find_shows
from spkarchive.tuning.targets import listed_names, read_targets
from spkarchive.tuning.tracking import Tracker, score_shows


@pytest.fixture(scope="module")
def detuned(tmp_path_factory):
    """A model whose thresholds are all far too low, those among its parameters too."""
    model = load_model(None).with_parameters({"clustering_threshold": -9})
    path = tmp_path_factory.mktemp("tune") / "detuned.zip"
    lowered = {
        task: {key: decision.rescaled(1, -1.3) for key, decision in decisions.items()}
        for task, decisions in model.tuning
        if isinstance(decisions, dict)
    }
    save_model(replace(model, tuning=model.tuning.model_copy(update=lowered)), str(path))
    return path


def test_tuning_repairs_a_model_from_stored_features(cli, cluster, sample, detuned, tmp_path):
    shows = shutil.copytree(sample / "shows", tmp_path / "shows")
    archive, output = tmp_path / "archive", tmp_path / "tuned.zip"

    def der(**settings):
        spkarchive.index(archive=archive, cluster=cluster, **settings)
        spkarchive.export(archive=archive, output=tmp_path / "turns")
        return spkarchive.score_der(reference=shows, hypothesis=tmp_path / "turns").der

    spkarchive.index(audio=shows, archive=archive, model=detuned, cluster=cluster)
    for audio in shows.glob("*.opus"):
        audio.unlink()
    for reference in shows.glob("*.rttm"):  # The list has "john".
        reference.write_text(reference.read_text().replace("john", "John"))
    result = cli(
        *("tune", "--audio", archive, "--reference", shows, "--targets", sample / "targets.csv"),
        *("--tracking-weight", 0.4, "-o", output, "--cluster", cluster, "--json"),
    )
    assert result.exit_code == 0, result.stderr
    report = json.loads(result.stdout)
    validate(report, "reports/tune")
    promised = report["clustering"][f"{report['method']}/statistics"]["der"]
    assert der(model=output, redo=True) == pytest.approx(promised, abs=1e-3)
    assert promised < 0.05

    tuning, before = load_model(str(output)).tuning, load_model(str(detuned)).tuning
    assert tuning.tracking["fusion/statistics"].svm_weight == 0.4
    for system, choice in report["tracking"].items():
        assert tuning.tracking[system].threshold == choice["threshold"]
        assert choice["threshold"] > before.tracking[system].threshold
        assert choice["f"] > 0.9
        assert choice["strangers_named"] == 0
    assert tuning.clustering["gmm/frames"] == before.clustering["gmm/frames"]


def test_tuning_scores_every_pair_as_track_does(archive, sample, tmp_path):
    spkarchive.enroll(archive=archive, list=sample / "targets.csv")
    spkarchive.track(archive=archive, threshold=-5)
    labels, model = Labels.open(str(archive)), load_model(None)
    context = RunContext(InProcessPool(), Progress(), 0.25, str(tmp_path / "work"))
    shows = decoded(find_shows(AnnotatedShows(audio=sample / "shows"), Progress()), model, context)
    names = listed_names(read_targets(str(sample / "targets.csv"), shows), model, context)
    decision = Backend(model).decision
    [scored] = score_shows(shows, names, [Tracker(decision)], model, context)
    expected = {
        (show.id, round(100 * turn.start), name): odds
        for show, one in zip(shows, scored, strict=True)
        for turn, row in zip(
            one.turns,
            log_odds(one.scores, decision, one.compared_seconds, np.inf)[one.units],
            strict=True,
        )
        for name, odds in zip(one.names, row, strict=True)
    }
    matches = labels.matches
    found = {
        (matches.show[show], start, matches.name[name]): odds
        for (show, start, _, name), odds in zip(matches.found, matches.log_odds, strict=True)
    }
    assert found == pytest.approx(expected, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("embedded", [False, True])
def test_tuning_with_the_segmentation_network_promises_what_diarize_gives(
    cluster, sample, segmentation_network, tmp_path, embedded
):
    shows, output = sample / "shows", tmp_path / "tuned.zip"
    settings = {"segmentation": segmentation_network, "audio": shows, "cluster": cluster}
    if embedded:
        settings["embedding"] = write_network(tmp_path / "tiny.onnx")
    report = spkarchive.tune(**settings, output=output, clustering_weight=0.5, tracking_weight=0.5)
    assert (report.network is not None, load_model(str(output)).segmentation) == (embedded, None)
    spkarchive.diarize(**settings, model=output, output=tmp_path / "turns")
    der = spkarchive.score_der(reference=shows, hypothesis=tmp_path / "turns").der
    assert der == pytest.approx(report.clustering[f"{report.method}/statistics"].der, abs=0.005)


def test_labels_that_hold_for_one_show_only_spoil_nothing(cli, cluster, sample, tmp_path):
    swaps = {"morning": ("john", "cori", "ljspeech"), "interview": ("ljspeech", "john", "cori")}
    for show, labels in swaps.items():
        swap = dict(zip(("cori", "ljspeech", "john"), labels, strict=True))
        words = (sample / f"shows/{show}.rttm").read_text().split(" ")
        (tmp_path / f"{show}.rttm").write_text(" ".join(swap.get(word, word) for word in words))
    output = tmp_path / "out/tuned.zip"
    arguments = ("--audio", sample / "shows", "--reference", tmp_path, "-o", output)
    result = cli("tune", *arguments, "--cluster", cluster)
    assert result.exit_code == 0
    assert "so left out: 'evening'" in result.stderr
    assert "tracking and linking stay as they were" in result.stderr
    tuning, before = load_model(str(output)).tuning, load_model(None).tuning
    assert (tuning.tracking, tuning.linking) == (before.tracking, before.linking)
    assert list(output.parent.iterdir()) == [output]


def test_mistakes_are_named_and_nothing_is_written(cli, cluster, sample, tmp_path):
    shutil.copy(sample / "shows/morning.rttm", tmp_path)
    output = tmp_path / "tuned.zip"

    def error(audio, output=output):
        arguments = ("--audio", audio, "--reference", tmp_path, "-o", output)
        result = cli("tune", *arguments, "--cluster", cluster)
        assert result.exit_code == 1
        return result.stderr

    assert "no show id matches the audio" in error(sample / "enrol")
    assert "is not a model" in error(sample / "shows", tmp_path / "morning.rttm")
    (tmp_path / "morning.wav").write_text("not audio")
    assert "morning.wav" in error(tmp_path)
    assert not output.exists()


@pytest.mark.slow
def test_a_network_gets_thresholds_of_its_own(cluster, sample, detuned, tmp_path):
    network, output = write_network(tmp_path / "tiny.onnx"), tmp_path / "tuned.zip"
    shows, before = sample / "shows", load_model(str(detuned))
    swapped = replace(before, tuning=before.spare_tuning, spare_tuning=before.tuning)
    save_model(swapped, str(output))
    settings = {"model": output, "embedding": network, "audio": shows, "cluster": cluster}
    report = spkarchive.tune(**settings, output=output)
    assert not load_model(str(output)).network
    assert load_model(str(output)).tuning == swapped.tuning
    assert not load_model(None, str(network)).knows_network
    assert load_model(str(output), str(network)).knows_network
    assert np.linalg.eigvalsh(load_model(str(output)).compensation.matrix).min() < 0.5
    spkarchive.diarize(**settings, output=tmp_path / "turns")
    der = spkarchive.score_der(reference=shows, hypothesis=tmp_path / "turns").der
    assert der == pytest.approx(report.clustering[f"{report.method}/statistics"].der, abs=0.005)
    assert der < 0.2


def test_compensation_that_found_no_speech_is_told_and_is_learnt_later(sample, tmp_path):
    model, warnings = load_model(None, str(write_network(tmp_path / "tiny.onnx"))), []
    context = RunContext(InProcessPool(), Progress(), 0.25, str(tmp_path))
    context.progress.warn = warnings.append
    for name, samples in (("blip", 10), ("silence", 32_000)):
        soundfile.write(tmp_path / f"{name}.wav", np.zeros(samples), 16_000)
    useless = [AudioReader(str(tmp_path / f"{name}.wav")) for name in ("gone", "blip", "silence")]
    model = compensated(model, useless, context)
    assert model.knows_network
    assert len(warnings) == 1 and "gone.wav" in warnings[0]
    model = compensated(model, [*useless, AudioReader(str(sample / "enrol/john.opus"))], context)
    assert np.linalg.eigvalsh(model.compensation.matrix).min() < 0.5
    assert len(warnings) == 1
