"""A small change with one defect, the turns that find it, and the binary that reviews it."""

import json
import os
import subprocess
from pathlib import Path

from .model import Model
from .script import Call, Json, Turn
from .wires import Wire

KEY = "sk-dummy-for-the-model"
DEFECT = "    return total / (len(values) - 1)"
DEFECT_LINE = 3
# It is in no diff and no source file, so only a tool's result can bring it to the model.
CALLER = "print(mean([lone_sample]))"

# The line is wrong on purpose: the report must take it from the quote.
FINDING = {
    "path": "stats.py",
    "line": 1,
    "quote": DEFECT,
    "severity": "high",
    "body": "A list of one value divides by zero.",
}
EXPLORE = Turn(
    "I will look at the callers.",
    (Call("call_1", "read_file", {"path": "usage.txt"}), Call("call_2", "list_files", {})),
    thinks=True,
)
ANSWER = Turn(json.dumps({"summary": "The mean's divisor changed.", "findings": [FINDING]}))


class Bench:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder, self.model = binary, folder, Model()
        self._repository = folder / "repository"
        self._repository.mkdir()
        self._git("init", "--initial-branch=main")
        (self._repository / "usage.txt").write_text(f"from stats import mean\n\n{CALLER}\n")
        self.base = self._commit("    return total / len(values)")
        self._commit(DEFECT)

    def run(
        self,
        wire: Wire,
        *arguments: str,
        exits: int | tuple[int, ...],
        endpoint: str | None = None,
        model: str | None = None,
        variables: dict[str, str] | None = None,
    ) -> str:
        """What the binary prints. It gets the wire's dummy key, unless there are `variables`."""
        command = [str(self.binary), *arguments, *wire.flags, "--base", self.base]
        command += [
            "--endpoint",
            endpoint or f"{self.model.url}/v1",
            "--model",
            model or wire.model,
        ]
        done = subprocess.run(
            [*command, "--format", "json"],
            cwd=self._repository,
            env=self.environment(variables or {wire.key_variable: KEY}),
            capture_output=True,
            text=True,
            timeout=300,
        )
        expected = exits if isinstance(exits, tuple) else (exits,)
        assert done.returncode in expected, f"exit {done.returncode}\n{done.stderr or done.stdout}"
        return done.stdout

    def environment(self, variables: dict[str, str]) -> dict[str, str]:
        folder = str(self.folder)
        return {"HOME": folder, "TMPDIR": folder, "PATH": os.environ["PATH"], **variables}

    def _commit(self, last_line: str) -> str:
        text = f"def mean(values):\n    total = sum(values)\n{last_line}\n"
        (self._repository / "stats.py").write_text(text)
        self._git("add", ".")
        self._git("commit", "--message=Compute the mean")
        return self._git("rev-parse", "HEAD")

    def _git(self, *arguments: str) -> str:
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.check_output(
            command, cwd=self._repository, env=self.environment({}), text=True
        ).strip()


def check_report(output: str) -> Json:
    """The report, which must hold the defect alone, and a count of tokens."""
    report: Json = json.loads(output)
    places = [(finding["path"], finding["line"]) for finding in report["findings"]]
    assert places == [("stats.py", DEFECT_LINE)], places
    assert report["usage"]["input_tokens"] > 0 and report["usage"]["output_tokens"] > 0
    return report
