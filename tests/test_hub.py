"""What reaches the model hub, seen by a stand-in on loopback."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gbvvc_jax.fields.settings import FIELDS
from gbvvc_jax.pretrained.hub import PINS

BODY = b'{"model_type": "another"}'


@pytest.fixture
def fetch(tmp_path):
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.path, {name.lower(): value for name, value in self.headers.items()}))
            self.send_response(200)
            self.send_header("X-Repo-Commit", self.path.split("/")[-2].replace("main", 40 * "a"))
            self.send_header("ETag", f'"{hashlib.sha256(BODY).hexdigest()}"')
            self.send_header("Content-Length", str(len(BODY)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(BODY)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_TOKEN": "hf_secret"}
        environment |= {"HF_HOME": str(tmp_path), "NO_PROXY": "127.0.0.1", "AGENT": "secret"}
        environment |= {"HF_HUB_ETAG_TIMEOUT": str(10**12)}  # no socket can wait so long

        def fetch(model, name="config.json"):
            program = "import sys, gbvvc_jax.pretrained.hub as hub; hub.model_file(*sys.argv[1:])"
            command = [sys.executable, "-c", program, model, name]
            done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
            return done.stderr, requests

        yield fetch
        server.shutdown()


def test_only_the_request_is_sent_and_the_download_is_announced(fetch):
    said, requests = fetch("hf:some/model", "model.safetensors")
    assert {path for path, _ in requests} == {"/some/model/resolve/main/model.safetensors"}
    assert "Downloading the model some/model (0 MB)" in said and "Error" not in said
    for _, headers in requests:
        assert headers["user-agent"] == "gbvvc-jax" and "secret" not in str(headers)
        assert "authorization" not in headers


@pytest.mark.parametrize("name", ["models/ana_smith", "ana_smith", "openai/whisper-base-ana", "~/ana/model"])
def test_a_mistyped_folder_stays_on_the_machine(fetch, name):
    error, requests = fetch(name)
    assert "there is no model folder" in error and not requests


@pytest.mark.parametrize("field", ["anonymize.model", "anonymize.whisper"])
def test_a_default_model_must_have_its_digest(fetch, field):
    error, requests = fetch(model := FIELDS[field].default)
    assert "does not have the published digest" in error
    assert all(PINS[model].revision in path for path, _ in requests)
