"""Names and voices on the development sets in ../shared, without networks."""

import pytest

import spkarchive


@pytest.mark.parametrize(
    ("folder", "least_f", "most_der"),
    [("radio/dev", 0.96, 0.045), pytest.param("talk/dev/crowd", 0.7, 0.28, marks=pytest.mark.slow)],
)
def test_tracking_f_and_cross_show_der(shared, cluster, tmp_path, folder, least_f, most_der):
    shows, targets = shared / folder / "shows", shared / folder / "targets.csv"
    archive = tmp_path / "archive"
    spkarchive.index(audio=shows, archive=archive, networks=False, cluster=cluster)
    spkarchive.enroll(archive=archive, list=targets, cluster=cluster)
    for labels in ("name", "voice"):
        spkarchive.export(archive=archive, output=tmp_path / labels, labels=labels)
    named = spkarchive.score_tracking(
        reference=shows, hypothesis=tmp_path / "name", targets=targets
    )
    linked = spkarchive.score_der(reference=shows, hypothesis=tmp_path / "voice", cross_show=True)
    assert named.f >= least_f
    assert linked.der <= most_der
