"""`--teacher-url`, against a mock that fails as servers do, and against a real server."""

import json
import re
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import semiprior as sp
from semiprior.teacher import server
from semiprior.teacher.asking import Teacher
from semiprior.teacher.questions import Option, Question

KEY = "sk-not-to-be-seen"
RULES = "label size in {small, very_large}\n"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def table(rows, seed=0):
    X = pd.DataFrame(
        np.random.default_rng(seed).normal(size=(rows, 2)).round(3), columns=["a", "b"]
    )
    return X, pd.Series(np.where(X.a > 0.5, "very_large", "small"), name="size")


def cell(request, name="a"):
    return float(re.search(rf"\b{name}: (-?[\d.e-]+)", request["messages"][0]["content"])[1])


def truthful(request):
    return "**Very large**." if cell(request) > 0.5 else "The answer is small"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.key = self.headers["Authorization"]
        reply = self.server.reply(request)
        status, body = 200, {"choices": [{"message": {"role": "assistant", "content": reply}}]}
        if isinstance(reply, int):
            status, body = reply, {"error": {"message": f"no luck with {self.server.key}"}}
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("SEMIPRIOR_CACHE", str(tmp_path / "cache"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as found:
        found.requests, found.reply = [], truthful
        found.url = f"http://127.0.0.1:{found.server_port}/v1"
        threading.Thread(target=found.serve_forever, args=[0.01], daemon=True).start()
        yield found
        found.shutdown()


def taught(mock, X, y=None, rules=RULES, rows=60):
    model = sp.SemiSupervisedClassifier(sp.Rules.parse(rules), steps=100, random_state=0)
    return model.set_params(teacher="m", teacher_url=mock.url, teacher_rows=rows).fit(X, y)


def test_a_table_is_taught_once_and_no_secret_is_kept(mock, run, tmp_path):
    (X, _), (new, truth) = table(400), table(300, 1)
    X.assign(secret="hush").to_csv("t.csv", index=False)
    Path("r").write_text(RULES)
    line = f"fit t.csv --rules r --ignore secret --teacher m --teacher-url {mock.url} --steps 100"
    done = run(f"{line} --teacher-rows 60 --out m --report r.html")
    assert f"Sending 60 rows to {mock.url}" in done.err and "model-labelled" in done.out
    assert len(mock.requests) == 60 and mock.key == f"Bearer {KEY}"
    assert "hush" not in json.dumps(mock.requests)

    assert "Sending" not in run(f"{line} --teacher-rows 60 --seed 1 --out m").err
    model = sp.load("m")
    assert model.score(new, truth) > 0.92 and len(mock.requests) == 60
    assert model.verdict_.conclusion == "untested"
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in each for each in [*files, (done.out + done.err).encode()])


@pytest.mark.slow
def test_labels_score_the_teacher_and_show_up_its_confusions(mock):
    X, y = table(500)
    mock.reply = lambda request: "small" if cell(request) > 0.5 else "very large"
    model = taught(mock, X, y.where(y.index < 30), rows=120)
    assert model.verdict_.comparisons["the teacher alone"] == 0 and model.verdict_.rows == 30
    assert model.feedback_.annotators[0].accuracy < 0.3 and model.score(*table(300, 1)) > 0.9


def test_several_labels_take_one_request(mock):
    X, _ = table(300)
    mock.reply = lambda request: (
        ", ".join(x for x in "ab" if cell(request, x) > 0).replace("a", "wide").replace("b", "tall")
        or "None."
    )
    model = taught(mock, X, rules="label wide, tall")
    assert (
        len(mock.requests) == 60
        and model.score(X, (X > 0).set_axis(["wide", "tall"], axis=1)) > 0.85
    )


def questions(count):
    return [
        Question(f"a: {at}", "size", (Option("small"), Option("very large"))) for at in range(count)
    ]


def test_rate_limits_timeouts_and_fussy_models_cost_no_answer(mock, monkeypatch):
    monkeypatch.setattr(server, "_SECONDS", 0.5)
    troubles = [429, 500, 429, "slow"]

    def reply(request):
        if "temperature" in request:
            return 400
        trouble = troubles.pop() if troubles else None
        time.sleep(1.0 * (trouble == "slow"))
        return trouble if isinstance(trouble, int) else truthful(request)

    mock.reply = reply
    answers = Teacher("m", mock.url).answers(questions(6))
    assert np.array(answers).tolist() == [[1, 0]] + [[0, 1]] * 5 and not troubles


def test_a_failing_server_stops_the_fit_and_its_answers_so_far_are_kept(mock):
    mock.reply = lambda request: truthful(request) if cell(request) < 5 else 503
    with pytest.raises(sp.SemipriorError, match="the teacher fails") as caught:
        Teacher("m", mock.url).answers(questions(40))
    assert KEY not in str(caught.value)
    mock.requests, mock.reply = [], truthful
    assert not np.isnan(Teacher("m", mock.url).answers(questions(40))).any()
    assert sorted(map(cell, mock.requests)) == [*range(5, 40)]


@pytest.mark.parametrize(("status", "cure"), [(401, "OPENAI_API_KEY"), (404, "ends in /v1")])
def test_a_wrong_key_or_name_is_said_at_once(mock, status, cure):
    mock.reply = lambda _: status
    with pytest.raises(sp.SemipriorError, match=cure) as caught:
        Teacher("m", mock.url).answers(questions(200))
    assert KEY not in str(caught.value) and len(mock.requests) < 50


def test_refusals_are_left_out_and_counted(mock):
    X, y = table(200)
    mock.reply = lambda request: None if cell(request, "b") > 1 else truthful(request)
    with pytest.warns(UserWarning, match=r"named no class in \d+ of 60"):
        assert taught(mock, X).score(X, y) > 0.9
    mock.reply = lambda _: "I cannot help with that."
    with pytest.raises(sp.SemipriorError, match="named no class in 60 of 60"):
        taught(mock, X + 1)


@pytest.mark.slow
def test_a_real_server_with_a_small_chat_model(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = [Path(sys.executable).with_name("transformers"), "serve", CHAT_MODEL]
    serve += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    options = (Option("animal"), Option("vehicle"))
    asked = [Question(text, "kind", options) for text in ("a dog", "a truck", "a cat")]
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(serve, stdout=log, stderr=log) as child,
    ):
        try:
            while child.poll() is None and not is_up(port):
                time.sleep(0.3)
            assert child.poll() is None, (tmp_path / "log").read_text()
            answers = np.array(Teacher(CHAT_MODEL, f"http://127.0.0.1:{port}/v1").answers(asked))
        finally:
            child.kill()
    assert (answers.sum(axis=1) == 1).any()


def is_up(port):
    with suppress(OSError):
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").status == 200
    return False
