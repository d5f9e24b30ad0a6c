"""A teacher on a server that speaks OpenAI's chat protocol. It need give no log-probabilities."""

import os
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from semiprior.errors import SemipriorError, needs_extra, shortened
from semiprior.teacher.questions import Question

KEY_VARIABLE = "OPENAI_API_KEY"
# The client waits as long as a 429 tells it to, and else longer each time.
_RETRIES, _SECONDS = 5, 120.0
_SETTINGS = {"temperature": 0, "max_tokens": 300}


class RequestError(SemipriorError):
    """One request failed, and another may not."""


class Server:
    """Asks one question in each request."""

    def __init__(self, name: str, url: str) -> None:
        with needs_extra("teacher", "--teacher-url"):
            import openai

        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise SemipriorError("--teacher-url takes an address such as http://localhost:8000/v1.")
        key = os.environ.get(KEY_VARIABLE, "").strip()
        self._secrets = [each for each in (key, parts.password, parts.query) if each]
        self._name, self._place, self._settings = name, public_address(url), _SETTINGS
        self._client = openai.OpenAI(
            base_url=url, api_key=key or "none", max_retries=_RETRIES, timeout=_SECONDS
        )

    def answer(self, question: Question) -> np.ndarray:
        import openai

        try:
            completion = self._completion(question)
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            cure = f"Put a key that it accepts in {KEY_VARIABLE}."
            problem = f"{self._place} refused the request ({error.status_code}). {cure}"
            raise SemipriorError(problem) from None
        except openai.NotFoundError as error:
            cure = "Check --teacher, and that --teacher-url ends in /v1."
            raise SemipriorError(f"{self._failure(error)} {cure}") from None
        except (openai.OpenAIError, ValueError) as error:
            raise RequestError(self._failure(error)) from None
        if not (choices := getattr(completion, "choices", None)):
            raise RequestError(f"{self._place} sent something that is no chat completion.")
        reply = getattr(choices[0].message, "content", None)
        return question.answer_in(reply) if isinstance(reply, str) else question.no_answer

    def _completion(self, question: Question) -> Any:
        import openai

        create: Any = self._client.chat.completions.create
        settings = self._settings
        try:
            return create(model=self._name, messages=question.messages, **settings)
        except openai.BadRequestError:
            if not settings:
                raise
        # Reasoning models refuse those settings.
        completion, self._settings = create(model=self._name, messages=question.messages), {}
        return completion

    def _failure(self, error: Exception) -> str:
        said = str(error)
        for secret in self._secrets:
            said = said.replace(secret, "...")
        return f"{self._place}: {shortened(said, 300).rstrip('.')}."


def public_address(url: str) -> str:
    """The URL without a password or a query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
