"""Makes the synthetic sample in spkarchive/data/sample from three Piper text-to-speech voices.

    pip install . piper-tts
    python tools/make_sample.py

The voices (240 MB) are downloaded from Hugging Face. Piper draws its own noise, so each run gives
slightly different audio, with references that are exact for that audio.
"""

import re
from functools import cache
from pathlib import Path

import av
import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice
from scipy import signal

from spkarchive.core.turns import Turn
from spkarchive.formats.writers import format_srt

FOLDER = Path(__file__).resolve().parents[1] / "spkarchive" / "data" / "sample"
RATE = 16000
BIT_RATE = 18000
VOICES = {
    "cori": ("F", "en/en_GB/cori/high/en_GB-cori-high"),
    "john": ("M", "en/en_US/john/medium/en_US-john-medium"),
    "ljspeech": ("F", "en/en_US/ljspeech/medium/en_US-ljspeech-medium"),
}

# One paragraph a turn: who speaks (`by telephone` if so), a colon, and the words.
SHOWS = {
    "morning": """
jingle

ljspeech: Good morning, and welcome to the early news. The harbour bridge will stay closed until
Friday, while engineers replace two of its cables. Buses are being sent round by the ring road, and
the ferry will run every twenty minutes.

john: I am standing at the northern end of the bridge, where the work began shortly before dawn.
A crane has just lifted the first of the old cables clear of the deck. The crew tell me that the
wind is their only real worry, and so far the air has been perfectly still.

ljspeech: Thank you. The library on the market square opens again today, after a year of repairs to
its roof. Now, what does the weather have in store for us?

cori: It is a cold, bright start, with frost in the valleys and a few patches of fog along the
river. Cloud will thicken from the west during the afternoon, and there may be showers by the
evening. Tomorrow looks milder, but a good deal wetter, so do keep an umbrella by the door.

jingle

john: In sport, the rowing club has won the autumn regatta for the third year running. They finished
half a length ahead, after trailing for most of the course.

cori: And a word for gardeners. Tonight should be the last frost of the week, so cover any young
plants before you go to bed.

ljspeech: That is all for now. We will be back at noon with more news, and with your letters.
""",
    "evening": """
jingle

john: Good evening. This is the hour when we open the telephone lines and hear from you. Tonight we
are asking how you travelled to work with the bridge closed, and whether you found a better way.
Our first caller is waiting. Hello, you are on the air.

cori by telephone: Hello, and thank you for taking my call. I usually drive, but this morning I took
my bicycle on the ferry instead. It was crowded, of course, yet I reached the office ten minutes
earlier than I ever do by car. I was really quite surprised.

john: That is good to hear. And will you carry on with the ferry once the bridge is open again, or
was one week on the water enough?

cori by telephone: I think I shall carry on, at least while the weather is dry. I only wish there
were a later boat, because the last one leaves at seven, and I often have to work beyond that.

john: We will put that to the ferry company tomorrow. Now it is time for the evening headlines.

jingle

ljspeech: The council has voted to plant four hundred trees along the old railway line. The work
will start in the spring, and schools are invited to help. And the museum has received a box of
photographs, found in an attic, that show the harbour as it was a century ago.

john: Thank you. There is music on the way after this, so please stay with us.

ljspeech: One late item has just reached us. The night train to the coast is running about half an
hour behind time, because of a signal failure.
""",
    "interview": """
ljspeech: My guest today repairs old tape recordings for a living. Welcome to the programme. When a
box of tapes arrives at your workshop, what is the first thing that you do?

john: The first thing I do is open the lid and smell them. A sharp smell, like vinegar, means that
the plastic is breaking down, and those reels go to the front of the queue. Then I look for mould,
and for joins where the glue has dried out.

ljspeech: I have heard that some tapes have to be baked in an oven before they can be played. Is
that really true, or is it just a story?

john: It is quite true, although the oven is barely warm. Over the years the coating soaks up water
and becomes sticky. A night of gentle heat dries it again, and then we have a week or so in which to
make a clean copy.

ljspeech: And once the copy has been made, how does anybody find out what is on it? There must be
thousands of hours, and I imagine that most of the labels fell off long ago.

john: That is the hardest part of all. Nobody has the time to listen to everything. If we could
simply learn who is speaking, and when, we would know where to begin.

ljspeech: It sounds like work for several lifetimes. Thank you very much for coming in to tell us
about it.
""",
}

ENROLMENT = """A lighthouse keeper had to wind the clockwork every few hours, all through the night.
By day there were lenses to polish, oil to carry up the stairs, and a journal to fill with notes on
wind and passing ships. Supplies came by boat once a month, if the sea allowed it. Many keepers grew
vegetables in the shelter of a wall, or kept a few hens. Today the lamps switch themselves on at
dusk, and an engineer visits twice a year. The cottages are usually let to visitors, who enjoy the
huge views and the quiet."""


@cache
def load_voice(name):
    model, _ = (
        hf_hub_download("rhasspy/piper-voices", VOICES[name][1] + suffix)
        for suffix in (".onnx", ".onnx.json")
    )
    return PiperVoice.load(model)


def at_level(samples, rms):
    return samples * rms / np.sqrt(np.mean(samples**2))


def pause(seconds):
    return np.zeros(round(seconds * RATE))


def speak(name, text):
    """The sentences, trimmed to their sound, with a breath between them."""
    parts = []
    for chunk in load_voice(name).synthesize(" ".join(text.split())):
        sentence = soxr.resample(chunk.audio_float_array, chunk.sample_rate, RATE)
        loud = np.flatnonzero(np.abs(sentence) > 0.02 * np.abs(sentence).max())
        parts += [at_level(sentence[loud[0] : loud[-1]], 0.07), pause(0.25)]
    return np.concatenate(parts[:-1])


def telephone(samples):
    band = signal.butter(8, [300, 3400], "bandpass", fs=RATE, output="sos")
    narrow = soxr.resample(signal.sosfilt(band, samples), RATE, 8000)
    return at_level(soxr.resample(narrow, 8000, RATE), 0.06)


def jingle():
    """Four seconds: an arpeggio of plucked notes over three chords."""
    time = np.arange(4 * RATE) / RATE

    def note(key, start, decay):
        since = np.maximum(time - start, 0)
        hertz = 440 * 2 ** ((key - 69) / 12)
        tone = sum(np.sin(2 * np.pi * hertz * k * since) / k for k in range(1, 7))
        return tone * np.minimum(since / 0.01, 1) * np.exp(-since / decay)

    melody = (72, 76, 79, 84, 77, 81, 84, 86, 83, 79, 84)
    music = sum(note(key, 0.25 * beat, 0.4) for beat, key in enumerate(melody))
    for start, chord in ((0, (48, 55, 64)), (1, (53, 60, 69)), (2.5, (48, 55, 64))):
        music += sum(0.6 * note(key, start, 1.0) for key in chord)
    return at_level(music * np.minimum((4 - time) / 0.4, 1), 0.07)


def write_opus(path, samples, rng):
    samples = samples + 2e-4 * rng.standard_normal(len(samples))  # a studio is never quite silent
    frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libopus", RATE, layout="mono", bit_rate=BIT_RATE)
        container.mux(stream.encode(frame) + stream.encode(None))


def sentence_cues(text, start, seconds):
    """(turn, sentence) pairs that share a turn's time by their letters."""
    sentences = re.split(r"(?<=[.?]) ", " ".join(text.split()))
    letters = np.cumsum([0, *map(len, sentences)])
    edges = start + seconds * letters / letters[-1]
    return [(Turn(*edges[n : n + 2], ""), sentence) for n, sentence in enumerate(sentences)]


def make_show(show, script, rng):
    samples, lines, cues = pause(0.5), [], []
    for paragraph in script.strip().split("\n\n"):
        if paragraph == "jingle":
            sound = jingle()
        else:
            who, text = paragraph.split(":", 1)
            name = who.removesuffix(" by telephone")
            sound = speak(name, text) if who == name else telephone(speak(name, text))
            times = f"{len(samples) / RATE:.3f} {len(sound) / RATE:.3f}"
            lines.append(f"SPEAKER {show} 1 {times} <NA> <NA> {name} <NA> <NA>\n")
            cues += sentence_cues(text, len(samples) / RATE, len(sound) / RATE)
        samples = np.concatenate([samples, sound, pause(rng.uniform(0.3, 0.7))])
    path = FOLDER / "shows" / f"{show}.opus"
    write_opus(path, samples, rng)
    path.with_suffix(".rttm").write_text("".join(lines))
    path.with_suffix(".uem").write_text(f"{show} 1 0.000 {len(samples) / RATE:.3f}\n")
    (FOLDER / "transcripts" / f"{show}.srt").write_text(format_srt(*zip(*cues, strict=True)))


def main():
    rng = np.random.default_rng(0)
    for show, script in SHOWS.items():
        make_show(show, script, rng)
    rows = ["speaker,gender,audio\n"]
    for name, (gender, _) in VOICES.items():
        write_opus(FOLDER / "enrol" / f"{name}.opus", speak(name, ENROLMENT), rng)
        rows.append(f"{name},{gender},enrol/{name}.opus\n")
    (FOLDER / "targets.csv").write_text("".join(rows))


if __name__ == "__main__":
    main()
