"""What is asked of every kind of cluster."""

import json

from archive_helpers import record
from processes import SPKARCHIVE

SHOWS = ("a.wav", "b.wav", "c.wav")

_PROBE = """
import socket, ssl, sys
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
context.maximum_version = ssl.TLSVersion.TLSv1_2  # which refuses a client within the handshake
for port in sys.argv[2:]:
    try:
        context.wrap_socket(socket.create_connection((sys.argv[1], port)))
        print("accepted")
    except ssl.SSLError as error:
        print("plain" if "WRONG_VERSION" in str(error) else "refused")
    except (ConnectionResetError, BrokenPipeError):
        print("refused")
"""


def record_shows(folder):
    for number, name in enumerate(SHOWS):
        record(folder / name, 6 + 14 * number)
    return folder


def write_profile(path, **settings):
    lines = (f"{key} = {json.dumps(value, default=str)}\n" for key, value in settings.items())
    path.write_text("".join(lines))
    return path


def assert_only_tls_is_open(machine, before):
    """Each new port beyond loopback is on the machine's own address, and wants a certificate."""
    opened = {(host, port) for host, port in machine.listening() - before if host != "127.0.0.1"}
    assert {host for host, _ in opened} == {machine.ADDRESS}, opened
    ports = [port for _, port in opened]
    assert len(ports) >= 3  # a scheduler, a nanny and a worker
    answers = machine.run(SPKARCHIVE[0], "-c", _PROBE, machine.ADDRESS, *ports).split()
    assert answers == ["refused"] * len(ports)
    assert not machine.processes("PRIVATE KEY")


def train_index_and_track(run, shows, enrolments, place):
    """`run` gives a command's report. The models and the archive go in `place`."""
    few = ("--max-impostors", 200)
    trained, model, archive = (f"{place}/{name}" for name in ("a.zip", "b.zip", "archive"))
    run("train", shows, "-o", trained, "--iterations", 1, *few)
    run("impostors", shows, "--model", trained, "-o", model, *few)
    indexed = run("index", shows, "--archive", archive, "--model", model)
    assert (indexed["new"], indexed["failed"]) == (3, [])
    run("enroll", "--list", enrolments, "--archive", archive)
    # Scoring frames is the way of tracking that sends every show to a worker.
    return run("track", "--archive", archive, "--method", "gmm", "--scoring", "frames")
