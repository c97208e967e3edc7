"""Kafka processors in Python. `perkey run` does the Kafka part, and calls them for many keys at once."""

from perkey import codecs
from perkey._context import Context
from perkey._errors import MisuseError, PermanentError, RetryAfter
from perkey._output import Output
from perkey._processor import FunctionProcessor, Processor, handler
from perkey._records import Header, Record, Timer
from perkey._server import MutualTLS, serve
from perkey._state import List, Map, Value

__all__ = [
    "Context",
    "FunctionProcessor",
    "Header",
    "List",
    "Map",
    "MisuseError",
    "MutualTLS",
    "Output",
    "PermanentError",
    "Processor",
    "Record",
    "RetryAfter",
    "Timer",
    "Value",
    "codecs",
    "handler",
    "serve",
]
