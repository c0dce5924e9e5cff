"""A corpus to train on."""

import numpy as np
import soundfile
from speech_helpers import RATE, voices

from spkarchive.training import augmentation


def write_listed_corpus(folder):
    """Ten speakers of each gender, made by playing the sample's voices at other speeds."""
    rng = np.random.default_rng(0)
    by_gender = {gender: samples for _, gender, samples in voices()}
    rows = ["audio,speaker,gender"]
    for gender, samples in by_gender.items():
        for number, speed in enumerate(np.geomspace(0.7, 1.4, 10)):
            name = f"{gender}{number}"
            soundfile.write(
                folder / f"{name}.wav", augmentation.faster(samples, speed)[: 14 * RATE], RATE
            )
            rows.append(f"{name}.wav,{name},{gender}")
    (folder / "speech.csv").write_text("\n".join(rows))
    for name, make in (("music", augmentation.tones), ("noise", augmentation.hiss)):
        (folder / name).mkdir()
        sound = make(20 * RATE, rng)
        soundfile.write(folder / name / "one.wav", sound / np.abs(sound).max(), RATE)
    return folder
