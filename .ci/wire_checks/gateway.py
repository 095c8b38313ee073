"""A real LiteLLM proxy in front of the scripted model, over TLS with a throwaway authority."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

from .bench import KEY, Bench
from .wires import MESSAGES, RESPONSES

MASTER_KEY = "sk-dummy-for-the-gateway"
START_SECONDS = 600


class Gateway:
    def __init__(self, bench: Bench) -> None:
        """Starts it, and does not wait: it is slow, and other checks can run meanwhile."""
        folder = bench.folder / "gateway"
        folder.mkdir()
        _make_certificates(folder)
        (folder / "config.yaml").write_text(_config(bench.model.url))
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self._port = unused.getsockname()[1]
        self.url, self.authority = f"https://127.0.0.1:{self._port}/v1", folder / "ca.pem"
        self._log = folder / "log"
        command = [str(Path(sys.executable).with_name("litellm")), "--config", "config.yaml"]
        command += ["--host", "127.0.0.1", "--port", str(self._port)]
        command += ["--ssl_certfile_path", "server.pem", "--ssl_keyfile_path", "server.key"]
        # In its other mode it loads a `.env` from any folder above its own, which may hold keys.
        variables = {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                command, cwd=folder, env=bench.environment(variables), stdout=log, stderr=log
            )

    def wait(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", self._port)) == 0:
                    return
            time.sleep(0.2)
        raise AssertionError(f"LiteLLM is not listening:\n{self._log.read_text()[-3000:]}")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


def _config(upstream: str) -> str:
    routes = [
        (MESSAGES.model, "anthropic", upstream),
        (RESPONSES.model, "openai", f"{upstream}/v1"),
    ]
    models = [
        {
            "model_name": model,
            "litellm_params": {"model": f"{maker}/{model}", "api_base": base, "api_key": KEY},
        }
        for model, maker, base in routes
    ]
    return json.dumps({"model_list": models, "general_settings": {"master_key": MASTER_KEY}})


def _make_certificates(folder: Path) -> None:
    def issue(name: str, *options: str) -> None:
        command = ["openssl", "req", "-x509", "-days", "1", "-subj", f"/CN={name}", "-nodes"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.pem", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    issue("ca")
    # rustls refuses a server whose own certificate is an authority's.
    leaf = ["-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"]
    issue("server", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
