"""Perturbed copies, sets without references, joint archives and the pruning of stored work."""

import shutil

import numpy as np
import pytest
import soundfile
from people_helpers import samples_of
from scipy import signal
from scoring_helpers import validate

import spkarchive
from spkarchive.core.metrics.annotation import Annotation
from spkarchive.core.turns import Turn
from spkarchive.errors import UserError
from spkarchive.evaluation.linking import wrong_gender
from spkarchive.evaluation.options import Perturbation
from spkarchive.evaluation.perturbation import perturbed, write_copy
from spkarchive.evaluation.work import KEPT_RUNS
from spkarchive.formats.audio import AudioReader

pytestmark = pytest.mark.usefixtures("in_this_process")


@pytest.fixture(scope="module")
def job(sample, tmp_path_factory):
    folder, shows = tmp_path_factory.mktemp("sets"), sample / "shows"
    (folder / "genders.csv").write_text("speaker,gender\nCori,M\n,\njohn,M\n")  # Cori is a woman.
    magazines = {"audio": shows, "only": ["*ing"], "targets": sample / "targets.csv"}
    return {
        "output": folder / "out",
        "cross_show": True,
        "systems": {"default": {}, "svm": {"method": "svm", "sets": ["talk"]}},
        "perturbations": {"later": {"skip_seconds": 12.5, "gain_db": -20}},
        "sets": {
            "magazines": magazines | {"genders": folder / "genders.csv"},
            "talk": {"audio": shows, "only": ["interview"], "perturbations": ["later"]},
            "clips": {"audio": sample / "enrol", "annotated": False},
        },
        "archives": {"all": ["clips", "magazines"]},
    }


@pytest.fixture(scope="module")
def report(job):
    return spkarchive.campaign(**job)


def test_a_system_runs_on_its_sets_and_their_copies(report):
    validate(report.model_dump(mode="json"), "reports/campaign")
    default, svm = report.diarization
    assert [*svm.results] == ["talk", "talk, later"]
    assert ([*default.results], [*default.unannotated]) == (["magazines", *svm.results], ["clips"])


def test_the_references_move_with_a_later_start(report):
    original, copy = report.diarization[1].results.values()
    assert 10 < original.scored_seconds - copy.scored_seconds < 12.5
    assert copy.der < 0.05
    assert copy.against_original.difference == pytest.approx(copy.der - original.der)


def test_a_joint_archive_has_the_figures_of_a_real_one(report, sample, cluster, tmp_path):
    archive = tmp_path / "archive"
    spkarchive.index(audio=[sample / "enrol"], archive=archive, cluster=cluster)
    spkarchive.index(audio=sorted(sample.glob("shows/*ing.opus")), archive=archive, cluster=cluster)
    turns = spkarchive.open_archive(archive).turns
    in_shows = turns.show.isin(["morning", "evening"])
    [linked] = report.linking
    found, by_voice = linked.unannotated["clips in all"], turns[~in_shows].groupby("voice").seconds
    assert found.speech * found.seconds == pytest.approx(by_voice.sum().sum(), abs=0.05)
    assert found.largest == pytest.approx(by_voice.sum().max() / by_voice.sum().sum(), abs=0.001)
    cori, john = (
        turns[in_shows & turns.voice.isin(turns[turns.show == name].voice)]
        for name in ("cori", "john")
    )
    assert (set(cori.gender), set(john.gender)) == ({"female"}, {"male"})
    share = cori.seconds.sum() / (cori.seconds.sum() + john.seconds.sum())
    result = linked.results["magazines in all"]
    assert result.wrong_gender == {"male": pytest.approx(share, abs=0.02)}
    assert max(result.der, result.der_reversed) < 0.05
    assert report.tracking[0].results["magazines in all"].f > 0.9
    assert any("gives no gender for 'ljspeech'" in warning for warning in report.warnings)


def test_wrong_gender_leaves_out_missed_speech_and_unknown_speakers():
    reference = Annotation([Turn(0, 10, "a"), Turn(10, 20, "b")], genders={"a": "female"})
    found = [Turn(2, 8, "female"), Turn(8, 20, "male")]
    assert wrong_gender([(reference, found)]) == {"female": 0.25}


def test_work_goes_once_several_runs_have_not_used_it(report, job, tmp_path):
    def stored():
        return {*output.glob("work/*/*"), *output.glob("decoded/*")}

    output = shutil.copytree(job["output"], tmp_path / "out")
    (notes := output / "work/turns/notes.txt").write_text("mine")
    fewer = {"output": output, "sets": {"talk": job["sets"]["talk"] | {"perturbations": []}}}
    before = stored()
    for _ in range(KEPT_RUNS):
        assert stored() == before
        spkarchive.campaign(**fewer)
    assert sorted(file.parent.name for file in stored() - {notes}) == [
        *("conditions", "decoded", "turns")
    ]
    assert notes.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"perturbations": {}}, "set 'talk': there is no perturbation 'later'"),
        ({"archives": {"all": ["clip"]}}, "archive 'all': .*did you mean 'clips'"),
        ({"archives": {"all": ["talk", "talk"]}}, "given twice"),
        ({"systems": {"a": {"sets": ["tlak"]}}}, "did you mean 'talk'"),
        ({"systems": {"a": {"segments": "reference"}}}, "needs references, which 'clips' lacks"),
        ({"evaluation": {"audio": ".", "annotated": False, "uem": "x"}}, "`uem` needs references"),
    ],
)
def test_a_mistake_in_the_sets_is_named(job, change, message):
    with pytest.raises(UserError, match=message):
        spkarchive.campaign(**job | change)


def test_a_choice_of_shows_in_which_nobody_speaks_is_refused(sample, tmp_path):
    shows = shutil.copytree(sample / "shows", tmp_path / "shows")
    (shows / "morning.rttm").write_text("")
    with pytest.raises(UserError, match="nobody speaks in its references"):
        spkarchive.campaign(output=tmp_path, evaluation={"audio": shows, "only": ["morning"]})


@pytest.fixture(scope="module")
def clicks(tmp_path_factory):
    """One at the start, and one just before the end of each second, so also of each block."""
    samples = np.zeros(45 * 16000, np.float32)
    samples[0] = samples[15900::16000] = 0.5
    soundfile.write(path := tmp_path_factory.mktemp("clicks") / "a.wav", samples, 16000, "FLOAT")
    return samples, AudioReader(str(path))


def test_blocks_are_perturbed_as_the_whole_would_be(clicks):
    def whole(**settings):
        return np.concatenate(list(perturbed(reader, Perturbation(**settings))))

    samples, reader = clicks
    response = (room := whole(reverberation_seconds=0.5))[:8000] / 0.5
    assert np.abs(room - signal.fftconvolve(samples, response)[: len(samples)]).max() < 1e-5
    assert np.sum(response**2) == pytest.approx(1, abs=0.001)
    assert np.allclose(whole(skip_seconds=40, gain_db=-20), samples[40 * 16000 :] / 10)
    noise = whole(snr_db=20) - samples
    assert np.sum(samples**2) / np.sum(noise**2) == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize(
    ("codec", "rate"), [("flac", 16000), ("mp3", 44100), ("aac", 16000), ("mulaw", 8000)]
)
def test_a_codec_moves_nothing_in_time(codec, rate, clicks, tmp_path):
    perturbation = Perturbation(codec=codec, sample_rate=rate, skip_seconds=43)
    write_copy(clicks[1], perturbation, str(copy := tmp_path / "copy"))
    assert samples_of(copy)[:20000].argmax() == pytest.approx(15900, abs=2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"codec": "opus", "sample_rate": 44100}, "44100 Hz"), ({"skip_seconds": 50}, "ends within")],
)
def test_a_copy_that_cannot_be_made_says_why(settings, message, clicks, tmp_path):
    with pytest.raises(UserError, match=message):
        write_copy(clicks[1], Perturbation(**settings), str(tmp_path / "copy"))
    assert not list(tmp_path.iterdir())
