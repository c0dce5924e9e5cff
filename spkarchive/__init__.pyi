"""The Python API's signatures, written from the jobs by `make schemas`."""

import datetime
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from spkarchive.commands.attach import AttachReport
from spkarchive.commands.demo import DemoReport
from spkarchive.commands.diarize import DiarizeReport
from spkarchive.commands.enroll import EnrollReport
from spkarchive.commands.export import ExportReport
from spkarchive.commands.find import FindReport
from spkarchive.commands.fix import FixReport
from spkarchive.commands.forget import ForgetReport
from spkarchive.commands.index import IndexReport
from spkarchive.commands.networks import NetworksReport
from spkarchive.commands.remove import RemoveReport
from spkarchive.commands.repeats import RepeatsReport
from spkarchive.commands.report import SiteReport
from spkarchive.commands.review import ReviewReport
from spkarchive.commands.score_der import DerReport
from spkarchive.commands.score_tracking import TrackingReport
from spkarchive.commands.status import StatusReport
from spkarchive.commands.track import TrackReport
from spkarchive.commands.train import TrainAndTuneReport
from spkarchive.commands.tune import TuneReport
from spkarchive.commands.voices import VoicesReport
from spkarchive.evaluation.report import CampaignReport
from spkarchive.training.report import TrainReport
from spkarchive.errors import UserError as UserError
from spkarchive.exports.dataframes import open_archive as open_archive
from spkarchive.progress import Progress
from spkarchive.reports import Report

__version__: str

def run(job: str | Path, /, *, progress: Progress = ..., **overrides: Any) -> Report:
    """Run a job file. Keywords replace its parameters or settings."""

def attach(
    *,
    archive: str | Path,
    action: Literal["schedule", "people", "transcripts"],
    files: Sequence[str | Path] | str | Path,
    timezone: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    path: str | None = None,
    since: datetime.date | str | None = None,
    until: datetime.date | str | None = None,
    progress: Progress = ...,
) -> AttachReport:
    """Add a schedule, a list of people or transcripts. A file replaces what it said before.

    Args:
        archive: The archive.
        action:
        files: Files, or folders of them.
        timezone: The zone of the station's clocks, such as Europe/Paris. By default, the one that
            was last given, or else this machine's.
        date_order: Whether 01/02/2024 starts with the day or the month, if the file does not show
            that.
        path: The schedule is only for shows whose id or path holds this text.
        since: The first day of the rows that give days of the week, such as Mon-Fri, and no date.
        until: Their last day.
    """

def campaign(
    *,
    workers: int | None = None,
    cluster: str | None = None,
    model_parameters: Sequence[str] | str | Mapping[str, Any] = {},
    networks: bool | None = None,
    segmentation: str | Path | None = None,
    no_segmentation: bool = False,
    embedding: str | Path | None = None,
    no_embedding: bool = False,
    clustering_weight: float | None = None,
    tracking_weight: float | None = None,
    strangers: float = 1,
    collar: float = 0.25,
    output: str | Path,
    title: str = 'Evaluation campaign',
    about: str = '',
    seed: int = 0,
    evaluation: Mapping[str, Any] | None = None,
    sets: Mapping[str, Any] = {},
    perturbations: Mapping[str, Any] = {},
    archives: Mapping[str, Any] = {},
    development: Mapping[str, Any] | None = None,
    model: str | Path | None = None,
    train: bool = False,
    training: Mapping[str, Any] | None = None,
    systems: Mapping[str, Any] = {'default': {'networks': None, 'segmentation': None, 'no_segmentation': False, 'embedding': None, 'no_embedding': False, 'method': None, 'segmenter': None, 'scoring': 'statistics', 'speakers': None, 'min_speakers': None, 'max_speakers': None, 'model': None, 'model_parameters': {}, 'segments': None, 'sets': []}},
    baseline: str | None = None,
    others: Mapping[str, Any] = {},
    compensate: bool | None = None,
    normalise: bool | None = None,
    ablation: bool = False,
    cross_show: bool = False,
    crowd: str | Path | None = None,
    crowd_size: int = 115,
    progress: Progress = ...,
) -> CampaignReport:
    """Compare systems on evaluation shows, after any training and tuning. A rerun resumes.

    Args:
        workers: Workers of the local cluster; by default, one per core.
        cluster: A cluster profile (a .toml file), or a scheduler's address.
        model_parameters: Parameters to use in place of the model's, such as cluster_penalty=3.5.
        networks: Whether the systems use the published networks; by default only a model's own are
            used.
        segmentation: Your own segmentation network in ONNX.
        no_segmentation: Use no segmentation network.
        embedding: A speaker embedding to fuse: a network in ONNX, or a Python function as
            module:object.
        no_embedding: Use no embedding network.
        clustering_weight: The SVM's share in fused clustering; by default it is chosen.
        tracking_weight: The SVM's share in fused tracking; by default it is chosen.
        strangers: Further hours of speech by people who are not enrolled to reckon with, for each
            hour of the shows. With 0, tracking is tuned for the highest F on the shows as they are.
        collar: Seconds that are not scored on each side of every reference boundary.
        output: The folder for the report, each system's turns, the models and the stored work.
        title:
        about: What a reader of the report should know about the corpus.
        seed: Of the resampling of shows.
        evaluation: The shows to report on. Nothing is chosen on them.
        sets: More shows to report on, by the name of each set.
        perturbations: Changes to the audio, by name, which a set may ask for.
        archives: By name: sets that are also linked and tracked as one archive, in this order.
        development: The shows to tune on. Without them, the model's thresholds are used as they
            are.
        model: The model to take, or to start training from; by default the bundled one.
        train: Train a model first, as `training` says.
        training: The corpus and other settings of `train`.
        systems: The systems to compare, by name. Those that name gmm, svm or fusion also track.
        baseline: The system that the others are tested against; by default the first.
        others: Other programs' turns for the evaluation shows, by name.
        compensate: Whether to compensate for the channel (NAP); by default, as the model does.
        normalise: Whether to normalise GMM scores (Z-norm); by default, as the model does.
        ablation: Also tune with and without each of those two, and report on the development shows.
        cross_show: Also link voices across the evaluation shows, and report the cross-show DER.
        crowd: A CSV list of more people to enrol, to see how many strangers a longer list names.
        crowd_size: The length to which the list of names is filled from `crowd`.
    """

def demo(
    *,
    workers: int | None = None,
    cluster: str | None = None,
    networks: bool | None = None,
    segmentation: str | Path | None = None,
    no_segmentation: bool = False,
    embedding: str | Path | None = None,
    no_embedding: bool = False,
    folder: str | Path | None = None,
    progress: Progress = ...,
) -> DemoReport:
    """Index the bundled synthetic sample, name a voice, ask questions, and write the report.

    Args:
        workers: Workers of the local cluster; by default, one per core.
        cluster: A cluster profile (a .toml file), or a scheduler's address.
        networks: Whether to use the published networks, which are downloaded once, or the papers'
            methods alone. They are used by default, but an archive that exists keeps its method.
        segmentation: Your own segmentation network in ONNX.
        no_segmentation: Use no segmentation network.
        embedding: Your own speaker embedding: a network in ONNX, or a Python function as
            module:object.
        no_embedding: Use no embedding network.
        folder: Where to keep the sample, its archive and its pages. Without it nothing is kept.
    """

def diarize(
    *,
    workers: int | None = None,
    cluster: str | None = None,
    model_parameters: Sequence[str] | str | Mapping[str, Any] = {},
    networks: bool | None = None,
    segmentation: str | Path | None = None,
    no_segmentation: bool = False,
    embedding: str | Path | None = None,
    no_embedding: bool = False,
    method: Literal["gmm", "svm", "fusion", "mlsf-two-models", "mlsf-one-model"] | None = None,
    segmenter: Literal["changes", "energy"] | None = None,
    scoring: Literal["statistics", "frames"] = 'statistics',
    speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    channel: int | None = None,
    audio_track: int | None = None,
    format: Literal["rttm", "mdtm", "etf", "csv", "vtt", "srt", "audacity", "textgrid"] = 'rttm',
    gender: bool = False,
    uem: bool = False,
    overwrite: bool = False,
    audio: Sequence[str | Path] | str | Path,
    output: str | Path | None = None,
    model: str | Path | None = None,
    segments: str | Path | None = None,
    identify: str | Path | None = None,
    progress: Progress = ...,
) -> DiarizeReport:
    """Say who spoke when in each show, without an archive.

    Args:
        workers: Workers of the local cluster; by default, one per core.
        cluster: A cluster profile (a .toml file), or a scheduler's address.
        model_parameters: Parameters to use in place of the model's, such as cluster_penalty=3.5.
        networks: Whether to use the published networks, which are downloaded once, or the papers'
            methods alone. They are used by default, but an archive that exists keeps its method.
        segmentation: Your own segmentation network in ONNX.
        no_segmentation: Use no segmentation network.
        embedding: Your own speaker embedding: a network in ONNX, or a Python function as
            module:object.
        no_embedding: Use no embedding network.
        method: How speakers are compared; by default, the method that the model names. The mlsf
            methods are for interviews: they look for two speakers, unless another number is given.
        segmenter: Where the mlsf methods cut: at pauses and speaker changes (the default) or, as in
            their paper, only where the energy drops.
        scoring: Whether the GMM scorer reads a speaker's statistics or, as in the paper, every
            frame.
        speakers: The exact number of speakers in each show.
        min_speakers: The fewest speakers in each show.
        max_speakers: The most speakers in each show.
        channel: The one channel to read, counted from 1; by default, a mix that loses none of them.
        audio_track: The audio track to read in a file that has several, counted from 1.
        format: The format of each show's file.
        gender: Add each speaker's gender, which is a guess unless a list of people declares it.
        uem: Write each show's length beside it, as a UEM file.
        overwrite: Replace any file that is in the way. By default only unchanged earlier results
            are.
        audio: Audio files, folders (searched recursively) or lists of files.
        output: The folder to write to. Without it, nothing is written and the report holds the
            turns.
        model: The model; by default the bundled one.
        segments: Annotations, a file or a folder, whose segments are clustered. Their labels are
            ignored.
        identify: An archive, whose enrolled names label the speakers that an mlsf method finds.
    """

def enroll(
    *,
    workers: int | None = None,
    cluster: str | None = None,
    networks: bool | None = None,
    segmentation: str | Path | None = None,
    no_segmentation: bool = False,
    embedding: str | Path | None = None,
    no_embedding: bool = False,
    channel: int | None = None,
    audio_track: int | None = None,
    archive: str | Path,
    name: str | None = None,
    audio: Sequence[str | Path] | str | Path = [],
    start: float | str | None = None,
    end: float | str | None = None,
    voice: str | None = None,
    list: str | Path | None = None,
    reference: str | Path | None = None,
    targets: str | Path | None = None,
    force: bool = False,
    model: str | Path | None = None,
    progress: Progress = ...,
) -> EnrollReport:
    """Teach an archive a name, or more of one, and track it through every show.

    Args:
        workers: Workers of the local cluster; by default, one per core.
        cluster: A cluster profile (a .toml file), or a scheduler's address.
        networks: Whether to use the published networks, which are downloaded once, or the papers'
            methods alone. They are used by default, but an archive that exists keeps its method.
        segmentation: Your own segmentation network in ONNX.
        no_segmentation: Use no segmentation network.
        embedding: Your own speaker embedding: a network in ONNX, or a Python function as
            module:object.
        no_embedding: Use no embedding network.
        channel: The one channel to read, counted from 1; by default, a mix that loses none of them.
        audio_track: The audio track to read in a file that has several, counted from 1.
        archive: The archive, which is made if there is none.
        name: The person's name.
        audio: Recordings of that person; or, with `reference`, shows that the archive does not
            hold.
        start: Where the person's speech starts in the one recording: seconds, or 1:10.5.
        end: Where it ends.
        voice: The id of a voice that is this person.
        list: A CSV file with the columns `speaker` and `audio`, and perhaps `start`, `end` and
            `band`; or the output of `voices --csv`, with names filled in.
        reference: Annotations of shows, whose speakers become names. Their audio is in the archive,
            beside the annotations, or given in place of a name and its recordings.
        targets: A CSV file with the column `speaker`: the only speakers of `reference` to enrol.
        force: Take the main speaker of each recording, even if in doubt who that is.
        model: The model of a new archive; by default the bundled one.
    """

def export(
    *,
    since: datetime.datetime | str | datetime.date | str | None = None,
    until: datetime.datetime | str | datetime.date | str | None = None,
    path: str | None = None,
    programme: str | None = None,
    first_airings: bool = False,
    name: str | None = None,
    text: str | None = None,
    min_confidence: float = 0,
    min_seconds: float = 0,
    limit: int = 0,
    format: Literal["rttm", "mdtm", "etf", "csv", "vtt", "srt", "audacity", "textgrid", "txt", "json", "parquet", "zarr"] = 'rttm',
    gender: bool = False,
    uem: bool = False,
    overwrite: bool = False,
    archive: str | Path,
    output: str | Path,
    labels: Literal["speaker", "voice", "name", "music"] = 'speaker',
    progress: Progress = ...,
) -> ExportReport:
    """Write an archive's results in a form that other tools read.

    Args:
        since: Only what was broadcast from this day or time on, such as 2024-03-31 or
            2024-03-31T07:00.
        until: Only what was broadcast up to this time, or to the end of this day.
        path: Only shows whose id or path holds this text, in which `*` and `?` are wildcards.
        programme: Only the programme with this title, or else those whose title holds these words.
        first_airings: Leave out what had been aired before.
        name: Only this person: a name, an alias or a voice id.
        text: Only the sentences with this word or phrase, whatever its case and accents.
        min_confidence: Leave out names, or with voice labels voices, that are less sure; 1 leaves
            the confirmed.
        min_seconds: Leave out shorter turns.
        limit: Keep only this many rows, the first ones; 0 for all.
        format: One file per show; or, as parquet or zarr, one for all. vtt, srt, txt and json hold
            the words of attached transcripts. Only json and parquet take the filters of `find`.
        gender: Add each speaker's gender, which is a guess unless a list of people declares it.
        uem: Write each show's length beside it, as a UEM file.
        overwrite: Replace any file that is in the way. By default only unchanged earlier results
            are.
        archive: The archive.
        output: The folder to write to.
        labels: What a turn is labelled with: its speaker within the show, its voice, or its name.
            With music, the stretches of music that nobody speaks over are written instead of turns.
    """

def find(
    *,
    channel: int | None = None,
    audio_track: int | None = None,
    since: datetime.datetime | str | datetime.date | str | None = None,
    until: datetime.datetime | str | datetime.date | str | None = None,
    path: str | None = None,
    programme: str | None = None,
    first_airings: bool = False,
    name: str | None = None,
    text: str | None = None,
    min_confidence: float = 0,
    min_seconds: float = 0,
    limit: int = 0,
    archive: str | Path,
    csv: bool = False,
    clips: str | Path | None = None,
    like: str | Path | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
    by: str | None = None,
    margin: float = 0.5,
    progress: Progress = ...,
) -> FindReport:
    """Say when a person spoke or words were said, or sum up airtime.

    Args:
        channel: The one channel to read, counted from 1; by default, a mix that loses none of them.
        audio_track: The audio track to read in a file that has several, counted from 1.
        since: Only what was broadcast from this day or time on, such as 2024-03-31 or
            2024-03-31T07:00.
        until: Only what was broadcast up to this time, or to the end of this day.
        path: Only shows whose id or path holds this text, in which `*` and `?` are wildcards.
        programme: Only the programme with this title, or else those whose title holds these words.
        first_airings: Leave out what had been aired before.
        name: A name, an alias or a voice id.
        text: Only the sentences with this word or phrase, whatever its case and accents.
        min_confidence: Leave out what is less sure. At 1, only what a person confirmed is left.
        min_seconds: Leave out shorter turns.
        limit: Keep only this many rows, the first ones; 0 for all.
        archive: The archive.
        csv: Print CSV instead of a table.
        clips: A folder for the audio of each row, as WAV files.
        like: A recording of the person, who need not be enrolled.
        start: Where the person's speech starts in that recording: seconds, or 1:10.5.
        end: Where it ends.
        by: Sum up airtime instead of listing turns: by person, show, month, programme, gender, or a
            column of `attach people` such as party.
        margin: Seconds of sound before and after each clip.
    """

def fix(
    *,
    archive: str | Path,
    action: Literal["merge", "apart", "assign", "not", "ignore", "rename", "import", "dates", "list", "undo"],
    name: str | None = None,
    new_name: str | None = None,
    voices: Sequence[str] | str = [],
    show: str | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
    speaker: str | None = None,
    labels: str | Path | None = None,
    pattern: str | None = None,
    edit: str | None = None,
    progress: Progress = ...,
) -> FixReport:
    """Correct an archive. Corrections hold at once, also during a run, and outlive any redo.

    Args:
        archive: The archive.
        action:
        name: Who the speech is, or is not: a name or a voice id.
        new_name: What the person is called from now on. If the archive has that name, the two
            become one.
        voices: Voice ids.
        show: A show's id, or the path of its audio.
        start: Seconds, or 1:10.5. Without an end: all turns of whoever speaks at that time.
        end: Seconds, or 1:10.5.
        speaker: A speaker of the show, such as S02: all their turns, or which of two who overlap.
        labels: Audacity labels with names or voice ids: a file or a folder, named like the shows.
        pattern: Where paths hold the broadcast time, such as %d-%m-%Y/%H%M; * is any part of a
            name.
        edit: The id of the edit or the step to undo; by default, all that the latest command did.
    """

def forget(
    *,
    archive: str | Path,
    name: str,
    yes: bool = False,
    plan: str | None = None,
    progress: Progress = ...,
) -> ForgetReport:
    """Erase a person from an archive, for good.

    Args:
        archive: The archive.
        name: A name, or a voice id.
        yes: Erase without asking. Otherwise the command asks, and a job only says what it would
            erase.
        plan: The `plan` of an earlier preview: erase nothing unless it is still just that.
    """

def impostors(
    *,
    workers: int | None = None,
    cluster: str | None = None,
    networks: bool | None = None,
    segmentation: str | Path | None = None,
    no_segmentation: bool = False,
    embedding: str | Path | None = None,
    no_embedding: bool = False,
    model_parameters: Sequence[str] | str | Mapping[str, Any] = {},
    corpus: Sequence[str | Path] | str | Path,
    output: str | Path,
    model: str | Path | None = None,
    reference: str | Path | None = None,
    unlabelled: bool = False,
    music: Sequence[str | Path] | str | Path = [],
    noise: Sequence[str | Path] | str | Path = [],
    speaker_seconds: float = 180,
    show_seconds: float = 1200,
    max_shows: int = 1000,
    max_impostors: int = 2000,
    seed: int = 0,
    progress: Progress = ...,
) -> TrainReport:
    """Renew a model's impostors from a corpus, and keep its UBMs.

    Args:
        workers: Workers of the local cluster; by default, one per core.
        cluster: A cluster profile (a .toml file), or a scheduler's address.
        networks: Whether to use the published networks, which are downloaded once, or the papers'
            methods alone. They are used by default, but an archive that exists keeps its method.
        segmentation: Your own segmentation network in ONNX.
        no_segmentation: Use no segmentation network.
        embedding: Your own speaker embedding: a network in ONNX, or a Python function as
            module:object.
        no_embedding: Use no embedding network.
        model_parameters: Parameters to use in place of the model's, such as cluster_penalty=3.5.
        corpus: CSV lists of single-speaker files, folders or files of shows, and archives.
        output: The model file to write.
        model: The model to start from, which also labels what has no labels; by default the
            bundled.
        reference: Annotations of the shows; by default, those that lie in the shows' folders.
        unlabelled: Ignore the annotations in the shows' folders.
        music: Music and songs with no speaker in them, to mix with the listed speech.
        noise: Noises, likewise.
        speaker_seconds: The most speech taken from one listed speaker, or from one speaker of one
            show.
        show_seconds: The most speech taken from one show.
        max_shows: Of more shows than this, a random sample is taken.
        max_impostors: The most impostors kept for each UBM.
        seed: The seed of every random choice.
    """

def index(
    *,
    workers: int | None = None,
    cluster: str | None = None,
    model_parameters: Sequence[str] | str | Mapping[str, Any] = {},
    networks: bool | None = None,
    segmentation: str | Path | None = None,
    no_segmentation: bool = False,
    embedding: str | Path | None = None,
    no_embedding: bool = False,
    method: Literal["gmm", "svm", "fusion", "mlsf-two-models", "mlsf-one-model"] | None = None,
    segmenter: Literal["changes", "energy"] | None = None,
    scoring: Literal["statistics", "frames"] = 'statistics',
    speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    channel: int | None = None,
    audio_track: int | None = None,
    audio: Sequence[str | Path] | str | Path = [],
    archive: str | Path,
    exclude: Sequence[str] | str = [],
    include_removed: bool = False,
    mix_channels: bool = False,
    model: str | Path | None = None,
    segments: str | Path | None = None,
    features: bool | None = None,
    retry_failed: bool = False,
    redo: bool = False,
    verify: bool = False,
    accept_loss: bool = False,
    stop_at: datetime.time | str | None = None,
    newest_first: bool = False,
    dry_run: bool = False,
    progress: Progress = ...,
) -> IndexReport:
    """Diarize the shows that an archive does not hold yet, and add them to it.

    Args:
        workers: Workers of the local cluster; by default, one per core.
        cluster: A cluster profile (a .toml file), or a scheduler's address.
        model_parameters: Parameters to use in place of the model's, such as cluster_penalty=3.5.
        networks: Whether to use the published networks, which are downloaded once, or the papers'
            methods alone. They are used by default, but an archive that exists keeps its method.
        segmentation: Your own segmentation network in ONNX.
        no_segmentation: Use no segmentation network.
        embedding: Your own speaker embedding: a network in ONNX, or a Python function as
            module:object.
        no_embedding: Use no embedding network.
        method: How speakers are compared; by default, the method that the model names. The mlsf
            methods are for interviews: they look for two speakers, unless another number is given.
        segmenter: Where the mlsf methods cut: at pauses and speaker changes (the default) or, as in
            their paper, only where the energy drops.
        scoring: Whether the GMM scorer reads a speaker's statistics or, as in the paper, every
            frame.
        speakers: The exact number of speakers in each show.
        min_speakers: The fewest speakers in each show.
        max_speakers: The most speakers in each show.
        channel: The one channel to read, counted from 1; by default, a mix that loses none of them.
        audio_track: The audio track to read in a file that has several, counted from 1.
        audio: Audio files, folders (searched recursively) or lists of files.
        archive: The archive, which is made if there is none.
        exclude: Leave out the files and folders that match this pattern, such as 'rushes' or
            '*.tmp.mp3'.
        include_removed: Take the shows in these files back, although `remove` took them out.
        mix_channels: Take back an earlier choice of a channel for these shows.
        model: The model; by default the archive's own, and for a new archive the bundled one.
        segments: Another diarizer's annotations, a file or a folder, whose turns and speakers are
            kept.
        features: Whether to keep the features of new shows. The archive remembers it; at first it
            does.
        retry_failed: Try the files that failed before, although they have not changed.
        redo: Move the archive to the given model and settings, and redo its shows from their
            features.
        verify: Read every store in full, and redo what is damaged.
        accept_loss: Go on although voice ids, repeats or the embeddings of shows without audio are
            lost.
        stop_at: Stop diarizing when the local clock next shows this time, such as 06:30.
        newest_first: Begin with the files that changed last.
        dry_run: Write nothing, and report the files with estimates of hours, core time and disk.
    """

def networks(
    *,
    download: bool = False,
    output: str | Path | None = None,
    progress: Progress = ...,
) -> NetworksReport:
    """Say which pretrained networks this machine has, and download the others.

    Args:
        download: Download the networks that are missing.
        output: Also copy them to this folder, to carry to a machine without internet.
    """

def remove(
    *,
    archive: str | Path,
    shows: Sequence[str] | str,
    yes: bool = False,
    plan: str | None = None,
    progress: Progress = ...,
) -> RemoveReport:
    """Take shows out of an archive, with all that it holds of them. Later runs leave them out.

    Args:
        archive: The archive.
        shows: Show ids, patterns of ids such as '2019/*', or the audio's files or folders.
        yes: Remove without asking. Otherwise the command asks, and a job only says what it would
            do.
        plan: The `plan` of an earlier preview: remove nothing unless it is still just that.
    """

def repeats(
    *,
    archive: str | Path,
    items: Sequence[str] | str = [],
    label: str | None = None,
    ignore: bool = False,
    limit: int = 100,
    clips: str | Path | None = None,
    progress: Progress = ...,
) -> RepeatsReport:
    """List the adverts, jingles and bulletins that air more than once; label or ignore them.

    Args:
        archive: The archive.
        items: The ids of some items, to list their airings, or to label or ignore them.
        label: Say what those items are, such as advert, jingle or bulletin.
        ignore: Hide those items' speech wherever they air, in later shows too. `fix undo` takes it
            back.
        limit: How many items to list; 0 for all.
        clips: Also cut each listed item's sample into this folder.
    """

def report(
    *,
    archive: str | Path,
    output: str | Path,
    title: str | None = None,
    audio_root: str | Path | None = None,
    audio_url: str | None = None,
    copy_audio: bool = False,
    progress: Progress = ...,
) -> SiteReport:
    """Write an archive as static pages: an overview, and a page for each person and show.

    Args:
        archive: The archive.
        output: A new or empty folder, or that of an earlier report.
        title: The pages' title; by default the name of the archive's folder.
        audio_root: A folder of the audio that is also served at `audio_url`.
        audio_url: Where browsers find the files of `audio_root`.
        copy_audio: Put an MP3 copy into the report of each show that would not play otherwise, such
            as MP2.
    """

def review(
    *,
    archive: str | Path,
    port: int | None = None,
    host: str = '127.0.0.1',
    browser: bool = True,
    progress: Progress = ...,
) -> ReviewReport:
    """Name and correct voices by ear, in a browser. It runs until Ctrl-C.

    Args:
        archive: The archive.
        port: The port to listen on; by default 8741, or any other if that is taken.
        host: The address to listen on. This machine's name, or 0.0.0.0, lets colleagues in.
        browser: Open the page in a browser.
    """

def score_der(
    *,
    reference: str | Path,
    hypothesis: str | Path,
    uem: str | Path | None = None,
    collar: float = 0.25,
    skip_overlap: bool = False,
    cross_show: bool = False,
    progress: Progress = ...,
) -> DerReport:
    """Score who spoke when against a reference.

    Args:
        reference: The truth: an annotation file, or a folder of them.
        hypothesis: What is to be scored: an annotation file, or a folder of them.
        uem: The regions to score; by default, those of any UEM that lies beside the reference.
        collar: Seconds that are not scored on each side of every reference boundary.
        skip_overlap: Leave out the time in which reference turns overlap.
        cross_show: Map speakers once for all shows, so that a person must keep one label
            throughout.
    """

def score_tracking(
    *,
    reference: str | Path,
    hypothesis: str | Path,
    uem: str | Path | None = None,
    collar: float = 0.25,
    targets: str | Path | None = None,
    progress: Progress = ...,
) -> TrackingReport:
    """Score named turns against a reference.

    Args:
        reference: The truth: an annotation file, or a folder of them.
        hypothesis: What is to be scored: an annotation file, or a folder of them.
        uem: The regions to score; by default, those of any UEM that lies beside the reference.
        collar: Seconds that are not scored on each side of every reference boundary.
        targets: A CSV list whose `speaker` column has the names sought. An ETF reference needs
            none.
    """

def status(
    *,
    archive: str | Path,
    progress: Progress = ...,
) -> StatusReport:
    """Say what an archive holds, and which files failed or were read in part.

    Args:
        archive: The archive.
    """

def track(
    *,
    workers: int | None = None,
    cluster: str | None = None,
    method: Literal["gmm", "svm", "fusion"] | None = None,
    scoring: Literal["statistics", "frames"] = 'statistics',
    unit: Literal["speakers", "bic", "segments"] = 'speakers',
    threshold: float | None = None,
    archive: str | Path,
    reset: bool = False,
    progress: Progress = ...,
) -> TrackReport:
    """Suggest a name for each speaker who passes for one. Later runs keep to these settings.

    Args:
        workers: Workers of the local cluster; by default, one per core.
        cluster: A cluster profile (a .toml file), or a scheduler's address.
        method: How speech is compared with a name; by default, the method that the model names.
        scoring: Whether the GMM scorer reads a speaker's statistics or, as in the paper, every
            frame.
        unit: What gets a name: a show's speakers, or its BIC clusters or segments.
        threshold: The score from which a name is given; by default, the model's.
        archive: The archive.
        reset: Go back to the defaults for the settings that are not given.
    """

def train(
    *,
    workers: int | None = None,
    cluster: str | None = None,
    networks: bool | None = None,
    segmentation: str | Path | None = None,
    no_segmentation: bool = False,
    embedding: str | Path | None = None,
    no_embedding: bool = False,
    model_parameters: Sequence[str] | str | Mapping[str, Any] = {},
    corpus: Sequence[str | Path] | str | Path,
    output: str | Path,
    model: str | Path | None = None,
    reference: str | Path | None = None,
    unlabelled: bool = False,
    music: Sequence[str | Path] | str | Path = [],
    noise: Sequence[str | Path] | str | Path = [],
    speaker_seconds: float = 180,
    show_seconds: float = 1200,
    max_shows: int = 1000,
    max_impostors: int = 2000,
    seed: int = 0,
    from_scratch: bool = False,
    gaussians: int | None = None,
    iterations: int = 12,
    development: Mapping[str, Any] | None = None,
    progress: Progress = ...,
) -> TrainAndTuneReport:
    """Train the UBMs, activity models and impostors on a corpus. Run it again to resume.

    Args:
        workers: Workers of the local cluster; by default, one per core.
        cluster: A cluster profile (a .toml file), or a scheduler's address.
        networks: Whether to use the published networks, which are downloaded once, or the papers'
            methods alone. They are used by default, but an archive that exists keeps its method.
        segmentation: Your own segmentation network in ONNX.
        no_segmentation: Use no segmentation network.
        embedding: Your own speaker embedding: a network in ONNX, or a Python function as
            module:object.
        no_embedding: Use no embedding network.
        model_parameters: Parameters to use in place of the model's, such as cluster_penalty=3.5.
        corpus: CSV lists of single-speaker files, folders or files of shows, and archives.
        output: The model file to write.
        model: The model to start from, which also labels what has no labels; by default the
            bundled.
        reference: Annotations of the shows; by default, those that lie in the shows' folders.
        unlabelled: Ignore the annotations in the shows' folders.
        music: Music and songs with no speaker in them, to mix with the listed speech.
        noise: Noises, likewise.
        speaker_seconds: The most speech taken from one listed speaker, or from one speaker of one
            show.
        show_seconds: The most speech taken from one show.
        max_shows: Of more shows than this, a random sample is taken.
        max_impostors: The most impostors kept for each UBM.
        seed: The seed of every random choice.
        from_scratch: Grow the UBMs from one Gaussian, rather than go on from the model's. Given
            listed speech, music and noise, every other part of the model is made anew too.
        gaussians: The size of each UBM, from 16 to 2048; by default that of the model to start
            from.
        iterations: EM iterations at the mixtures' full size.
        development: Annotated shows to tune the model on, once it is trained.
    """

def tune(
    *,
    workers: int | None = None,
    cluster: str | None = None,
    embedding: str | Path | None = None,
    clustering_weight: float | None = None,
    tracking_weight: float | None = None,
    strangers: float = 1,
    collar: float = 0.25,
    audio: str | Path,
    reference: str | Path | None = None,
    uem: str | Path | None = None,
    targets: str | Path | None = None,
    frames: bool = False,
    networks: bool | None = None,
    segmentation: str | Path | None = None,
    no_segmentation: bool = False,
    no_embedding: bool = False,
    output: str | Path,
    model: str | Path | None = None,
    progress: Progress = ...,
) -> TuneReport:
    """Choose a model's thresholds, fusion weights and default method on annotated shows.

    Args:
        workers: Workers of the local cluster; by default, one per core.
        cluster: A cluster profile (a .toml file), or a scheduler's address.
        embedding: Your own speaker embedding: a network in ONNX, or a Python function as
            module:object.
        clustering_weight: The SVM's share in fused clustering; by default it is chosen.
        tracking_weight: The SVM's share in fused tracking; by default it is chosen.
        strangers: Further hours of speech by people who are not enrolled to reckon with, for each
            hour of the shows. With 0, tracking is tuned for the highest F on the shows as they are.
        collar: Seconds that are not scored on each side of every reference boundary.
        audio: A folder or list of shows, or an archive, whose stored features are then read
            instead.
        reference: Their annotations; by default, those that lie with the audio.
        uem: The regions to score; by default, those of any UEM that lies beside the reference.
        targets: A CSV list of names with audio to enrol them from, as `enroll --list` takes.
        frames: Also tune the thresholds of `--scoring frames`, which takes many times as long.
        networks: Whether to use the published networks, which are downloaded once, or the papers'
            methods alone. They are used by default, but an archive that exists keeps its method.
        segmentation: Your own segmentation network in ONNX.
        no_segmentation: Use no segmentation network.
        no_embedding: Use no embedding network.
        output: The model file to write.
        model: The model to tune; by default that of the archive given as audio, or the bundled one.
    """

def voices(
    *,
    since: datetime.datetime | str | datetime.date | str | None = None,
    until: datetime.datetime | str | datetime.date | str | None = None,
    path: str | None = None,
    programme: str | None = None,
    first_airings: bool = False,
    archive: str | Path,
    csv: bool = False,
    clips: str | Path | None = None,
    limit: int = 100,
    unnamed: bool = False,
    doubts: bool = False,
    progress: Progress = ...,
) -> VoicesReport:
    """List an archive's voices by airtime.

    Args:
        since: Only what was broadcast from this day or time on, such as 2024-03-31 or
            2024-03-31T07:00.
        until: Only what was broadcast up to this time, or to the end of this day.
        path: Only shows whose id or path holds this text, in which `*` and `?` are wildcards.
        programme: Only the programme with this title, or else those whose title holds these words.
        first_airings: Leave out what had been aired before.
        archive: The archive.
        csv: Print CSV instead of a table.
        clips: A folder for the audio of each row, as WAV files.
        limit: How many voices to list; 0 for all.
        unnamed: Only the voices that have no name, given or suggested by their sound.
        doubts: Print what is most worth checking, in place of the voices. `--json` always holds
            both.
    """
