"""Diarizing and indexing with an embedding network."""

import shutil
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from speech_helpers import RATE, voices
from tiny_network import write_network

import spkarchive
from spkarchive.archive.reader import Archive
from spkarchive.archive.shows import read_summary
from spkarchive.core.diarization.excerpts import ExcerptEmbedder
from spkarchive.core.diarization.given import GroupedSegments
from spkarchive.core.diarization.pipeline import diarize
from spkarchive.core.features.filterbank import WINDOWS, filter_banks
from spkarchive.core.models.embedding import Compensation, EmbeddingNetwork
from spkarchive.core.options import DiarizerOptions
from spkarchive.core.recognition.scorer import EmbeddingScorer
from spkarchive.core.recognition.voiceprint import Voiceprint
from spkarchive.errors import UserError
from spkarchive.indexing.diarizing import decode
from spkarchive.storage.models import load_model


def exact_embedder(people):
    """Embeds each block's person exactly, and lists the blocks that it was run on."""
    played = []

    def embed(start, end):
        played.extend(range(start, end))
        vector = np.bincount(people[start:end], minlength=4).astype(float)
        return vector / np.linalg.norm(vector)

    return ExcerptEmbedder.fresh(4, embed), played


def test_a_pure_speaker_is_embedded_for_seconds_and_only_once():
    embedder, played = exact_embedder(np.zeros(3000, int))
    blocks = np.r_[0:8, 100:400, 2000:2600]
    assert not embedder.split_by_person(blocks, short_show=False).any()
    np.testing.assert_allclose(embedder.embedding(blocks), [12, 0, 0, 0])
    assert len(played) == len(set(played)) == 120
    assert set(played) < set(blocks[8:])
    assert min(played) < 400 < 2000 < max(played)


def test_a_speaker_who_is_two_people_is_split():
    people = np.repeat([0, 1, 0], [300, 600, 300])
    embedder, _ = exact_embedder(people)
    found = embedder.split_by_person(np.r_[0:300, 300:900], short_show=False)
    assert (found == found[0]).tolist() == (people[:900] == 0).tolist()


def test_a_short_show_is_embedded_throughout():
    people = np.repeat([0, 1, 0], [100, 20, 480])
    embedder, played = exact_embedder(people)
    found = embedder.split_by_person(np.arange(600), short_show=True)
    assert sorted(played) == list(range(600))
    assert (found == found[0]).tolist() == (people == 0).tolist()


def test_without_audio_only_stored_excerpts_are_known():
    embedder, _ = exact_embedder(np.zeros(900, int))
    embedding = embedder.embedding(np.arange(300))
    stored = ExcerptEmbedder(embedder.excerpts, None)
    np.testing.assert_array_equal(stored.embedding(np.arange(300)), embedding)
    assert not stored.embedding(np.arange(400, 900)).any()


def summaries(archive):
    opened = Archive(str(archive))
    return {id: read_summary(opened.summary_location(show)) for id, show in opened.shows.items()}


def test_an_archive_keeps_its_network_and_never_mixes_it_with_another(sample, cluster, tmp_path):
    audio, network = tmp_path / "audio", write_network(tmp_path / "tiny.onnx")
    audio.mkdir()
    job = {"audio": [audio], "archive": tmp_path / "archive", "cluster": cluster}
    shutil.copy(sample / "shows" / "interview.opus", audio)
    spkarchive.index(**job, embedding=network)
    network.unlink()
    shutil.copy(sample / "shows" / "morning.opus", audio)
    assert spkarchive.index(**job).new == 1
    before = summaries(job["archive"])
    for found in before.values():
        assert found.embeddings.shape == (len(found.gender), 64)
        assert found.embeddings.any(axis=1).all()

    other = write_network(tmp_path / "other.onnx", seed=1)
    with pytest.raises(UserError, match="another model, network"):
        spkarchive.index(**job, embedding=other)

    shutil.rmtree(audio)
    del job["audio"]
    redone = spkarchive.index(**job, method="svm", redo=True)
    assert (redone.redone, redone.failed) == (2, [])
    for show, found in summaries(job["archive"]).items():
        np.testing.assert_array_equal(found.excerpts.vectors, before[show].excerpts.vectors)
    with pytest.raises(UserError, match="would destroy the embeddings"):
        spkarchive.index(**job, embedding=other, redo=True)
    spkarchive.enroll(archive=job["archive"], name="john", audio=[sample / "enrol" / "john.opus"])
    named = spkarchive.find(archive=job["archive"], name="john").turns
    assert {turn.show for turn in named} == {"interview", "morning"}

    with pytest.raises(UserError, match="--redo"):
        spkarchive.index(**job, verify=True, no_embedding=True)
    assert spkarchive.index(**job, no_embedding=True, redo=True).redone == 2
    assert spkarchive.status(archive=job["archive"]).model == load_model(None).key
    named = spkarchive.find(archive=job["archive"], name="john").turns
    assert {turn.show for turn in named} == {"interview", "morning"}


def test_stored_embeddings_are_scored_without_the_runtime(sample, cluster, tmp_path, monkeypatch):
    network, first = write_network(tmp_path / "tiny.onnx"), tmp_path / "first"
    spkarchive.index(audio=[sample / "shows"], archive=first, embedding=network, cluster=cluster)
    spkarchive.enroll(archive=first, name="john", audio=[sample / "enrol" / "john.opus"])
    archive = shutil.copytree(first, tmp_path / "elsewhere")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    spkarchive.track(archive=archive, method="gmm")
    assert spkarchive.forget(archive=archive, name="john", yes=True).shows


def test_a_network_brings_its_own_thresholds_and_keys(tmp_path):
    plain = load_model(None)
    one, two = (load_model(None, str(write_network(tmp_path / f"{n}.onnx", n))) for n in (1, 2))
    assert len({model.statistics_key for model in (plain, one, two)}) == 3
    assert one.tuning == plain.spare_tuning
    assert one.with_network(None).key == plain.key


def with_weights_apart(path):
    network = onnx.load(write_network(path))
    onnx.save(network, path, save_as_external_data=True, location="weights.bin")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "no such network file"),
        (lambda path: path.write_text("<html>"), "is not an ONNX network"),
        (lambda path: write_network(path, filters=40), "is not an ONNX network"),
        (lambda path: write_network(path, frames=200), "for an excerpt of 48 frames"),
        (with_weights_apart, "weights.bin"),
        (lambda path: write_network(path, axis=2), "depends on the excerpt's length"),
        (lambda path: write_network(path, sample_rate="8000"), "sample_rate = 8000"),
        (lambda path: write_network(path, window_type="blackman"), "window_type = blackman"),
        (lambda path: write_network(path, feature_normalize_type="per_feature"), "per_feature"),
    ],
)
def test_a_file_that_is_no_such_network_is_named(make, cause, cli, sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make(network := tmp_path / "network.onnx")
    result = cli("diarize", sample / "shows", "-o", tmp_path / "out", "--embedding", network)
    assert result.exit_code == 1
    assert str(network) in result.stderr
    assert cause in result.stderr


def embedder(path, seed=0, size=64):
    return load_model(None, str(write_network(path, seed, size=size))).network


def test_compensation_lets_a_caller_meet_themselves_and_not_another_caller(tmp_path):
    rng, network = np.random.default_rng(0), embedder(tmp_path / "tiny.onnx")
    line, person, other = np.linalg.qr(rng.normal(size=(64, 3)))[0].T
    moves = 2 * line + 0.03 * rng.normal(size=(300, 64))
    people = [Voiceprint({}, embedding=e) for e in (person + 2 * line, person, other + 2 * line)]

    def scores(compensation):
        scorer = EmbeddingScorer(compensation)
        return scorer.score(scorer.models(people[:1]), scorer.tests(people[1:]))[0]

    np.testing.assert_allclose(scores(None), [5**-0.5, 0.8], atol=1e-6)
    np.testing.assert_allclose(scores(Compensation.of(network, moves)), [1, 0], atol=0.03)
    np.testing.assert_allclose(scores(Compensation.of(network, moves[:0])), scores(None), atol=1e-6)


def test_a_network_is_known_by_its_weights_whatever_the_file(tmp_path):
    network = embedder(tmp_path / "tiny.onnx")
    compensation = Compensation.of(network, np.zeros((0, 64)))
    exported = onnx.load(tmp_path / "tiny.onnx")
    exported.producer_name = "another exporter"
    again = EmbeddingNetwork(np.frombuffer(exported.SerializeToString(), np.uint8))
    assert again.key != network.key
    assert compensation.fits(again)
    assert not compensation.fits(embedder(tmp_path / "other.onnx", seed=1))
    assert not compensation.fits(embedder(tmp_path / "smaller.onnx", size=32))


@pytest.mark.parametrize(
    ("metadata", "window"),
    [
        ({"framework": "3d-speaker", "sample_rate": "16000"}, "povey"),
        ({"framework": "wespeaker", "feature_normalize_type": ""}, "hamming"),
        ({"framework": "wespeaker", "window_type": "Hann"}, "hann"),
    ],
)
def test_a_network_gets_the_window_of_its_metadata(metadata, window, tmp_path, monkeypatch):
    network = load_model(None, str(write_network(tmp_path / "tiny.onnx", **metadata))).network
    monkeypatch.setattr("spkarchive.core.models.embedding._HISS", np.float32(0))
    samples = voices()[0][2][: 3 * RATE]
    expected = {name: network.run(filter_banks(samples, name)[None])[0] for name in WINDOWS}
    errors = {
        name: np.abs(network.embed(samples) - vector / np.linalg.norm(vector)).max()
        for name, vector in expected.items()
    }
    assert min(errors, key=errors.get) == window
    assert errors[window] < 1e-5 < max(errors.values())


def test_the_bundled_model_knows_campplus(shared):
    assert load_model(None, str(shared / "models" / "campplus.onnx")).knows_network


def test_given_segments_are_clustered_by_their_embeddings(sample):
    features = decode(str(sample / "enrol" / "john.opus"), None, None).features
    middle = len(features) // 20
    segments = np.array([[0, middle], [middle, 2 * middle]]) * 10
    model = load_model(None).with_network(EmbeddingNetwork(np.zeros(0, np.uint8)))
    model = replace(model, compensation=None)

    def speakers(second):
        def embed(start, _):
            return np.array([second if start >= middle else 1.0])

        embedder = ExcerptEmbedder.fresh(1, embed)
        given = GroupedSegments.of(segments, np.arange(2), len(features) // 10)
        return len(diarize(features, model, DiarizerOptions(), embedder, lambda *_: given).gender)

    assert (speakers(1.0), speakers(-1.0)) == (1, 2)
