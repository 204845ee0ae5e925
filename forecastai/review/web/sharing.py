"""Letting planners who ask the same question at once share one scan, without any seeing an old answer."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary


@dataclass
class _Question:
    lock: Lock = field(default_factory=Lock)
    begun: int = -1  # when the work on `answer` began
    answer: Any = None


class Sharing:
    """Those who arrive while a question is being answered wait, and then share the next answer to it."""

    def __init__(self) -> None:
        self._clock, self._lock = count(), Lock()
        self._open: WeakValueDictionary[str, _Question] = WeakValueDictionary()

    def answer[T](self, words: str, work: Callable[[], T]) -> T:
        with self._lock:
            arrived, question = next(self._clock), self._open.setdefault(words, _Question())
        with question.lock:
            if question.begun < arrived:
                with self._lock:
                    begun = next(self._clock)
                question.answer, question.begun = work(), begun
            return deepcopy(question.answer)
