"""What a chat template makes of trial conversations: where a turn ends, and what it writes that it should not."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from typing import Literal, NamedTuple

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser

from hubtok.display import shortened
from hubtok.engine.patterns import special_pattern
from hubtok.errors import listing
from hubtok.records import JsonObject
from hubtok.tokenizer.consumer import Chat, Loaded

_QUESTIONS = ("What day is it?", "And the day after?")
_ANSWERS = ("It is Monday.", "Tuesday.")
_ANSWERED = [
    {"role": role, "content": content}
    for turns in zip(_QUESTIONS, _ANSWERS, strict=True)
    for role, content in zip(("user", "assistant"), turns, strict=True)
]
# Some templates refuse a system message, and some need one.
_SYSTEM = {"role": "system", "content": "Answer briefly."}
_CONVERSATIONS = [_ANSWERED[:-1], _ANSWERED, [_SYSTEM, *_ANSWERED[:-1]], [_SYSTEM, *_ANSWERED]]
_PARAMETERS = {
    "type": "object",
    "properties": {"zone": {"type": "string", "description": "A zone."}},
    "required": ["zone"],
}
_TOOLS = [{"type": "function", "function": {"name": "today", "description": "The date.", "parameters": _PARAMETERS}}]
_CALL = {"id": "call00001", "type": "function", "function": {"name": "today", "arguments": {"zone": "UTC"}}}
_WITH_TOOLS: list[JsonObject] = [
    _ANSWERED[0],
    {"role": "assistant", "content": "", "tool_calls": [_CALL]},
    {"role": "tool", "name": "today", "tool_call_id": _CALL["id"], "content": "Monday"},
    _ANSWERED[1],
]
# Round tools, templates write plain text such as <tools> on purpose. These are never meant as text.
_TOOL_MARKER = re.compile(r"<[|｜].*|\[.*")
# As in <|im_start|>, </s>, <start_of_turn>, <turn|> and [INST].
_MARKER = r"<[^\s<>]+>|\[/?[A-Z][A-Za-z_\d]*[A-Z\d]\]"
_ROLE_VARIABLE = re.compile("(bos|eos|pad|unk|sep|cls|mask)_token")


class _GenerationTag(Extension):
    """Parses `{% generation %}`, which transformers adds to Jinja to mark the assistant's words."""

    tags = {"generation"}  # noqa: RUF012  # Jinja declares it as an instance's attribute

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def parse_template(template: str) -> nodes.Template:
    return Environment(extensions=[loopcontrols, _GenerationTag]).parse(template)


def written_roles(template: str) -> list[str]:
    """The roles, such as eos, whose token the template writes without testing that there is one.

    >>> written_roles("{{ bos_token }}{% if eos_token %}{{ eos_token }}{% endif %}")
    ['bos']
    """
    tree = parse_template(template)
    tests: list[nodes.Node] = [*tree.find_all((nodes.Or, nodes.Test))]
    tests += [node for node in tree.find_all(nodes.Filter) if node.name in ("default", "d")]
    tests += [node.test for node in tree.find_all(nodes.If)] + [node.test for node in tree.find_all(nodes.CondExpr)]
    tested = {
        node.name for test in tests for node in (test, *test.find_all(nodes.Name)) if isinstance(node, nodes.Name)
    }
    assigned = {node.name for node in tree.find_all(nodes.Name) if node.ctx != "load"}
    written = {node.name for node in tree.find_all(nodes.Name)} - tested - assigned
    return [found[1] for found in map(_ROLE_VARIABLE.fullmatch, sorted(written)) if found]


class ChatFault(NamedTuple):
    name: Literal["no token", "fails", "drops", "tools", "markers", "prompt", "written twice", "added twice"]
    what: str  # follows "The chat template"
    detail: str = ""  # the role, or what was raised


class ChatTrial:
    """A loaded tokenizer's template, tried on a few short conversations."""

    def __init__(self, loaded: Loaded, known: Collection[str] = ()) -> None:
        self._known = known  # markers that its model has seen as text, as Llama 2 has [INST]
        self._loaded = loaded
        self.template = loaded.chat_template()

    @cached_property
    def _chats(self) -> list[Chat]:
        """One for each conversation, the one with tools last. A template that has not ended once is not run again."""
        chats: list[Chat] = []
        for messages in [*_CONVERSATIONS, _WITH_TOOLS] if self.template else []:
            chats.append(self._loaded.chat(messages, _TOOLS if messages is _WITH_TOOLS else None))
            if (chats[-1].failure or "").startswith("TimeoutError"):
                return [chats[-1]] * (len(_CONVERSATIONS) + 1)
        return chats

    @property
    def _plain_texts(self) -> list[str]:
        return [chat.text for chat in self._chats[:-1] if chat.failure is None]

    @property
    def texts(self) -> list[str]:
        """The conversations that the template accepts, as it writes them."""
        return [chat.text for chat in self._chats if chat.failure is None]

    @property
    def frames(self) -> list[str]:
        """What the template writes of its own: the conversations, less what is said in them."""
        said = "|".join(map(re.escape, [*_QUESTIONS, *_ANSWERS, _SYSTEM["content"]]))
        return [part for text in self.texts for part in re.split(said, text)]

    @property
    def failure(self) -> str | None:
        """What the template raises, if it accepts none of them."""
        return self._chats[0].failure if self._chats and not self.texts else None

    def markers(self, text: str) -> list[str]:
        """The added tokens in a text, and whatever else looks like a special token."""
        added = tuple(token for token in self._loaded.description.added if token.strip())
        return re.findall("|".join(filter(None, [special_pattern(added), _MARKER])), text)

    @property
    def split_markers(self) -> list[str]:
        """What it writes that looks like a special token, and is not one token."""
        round_tools = filter(_TOOL_MARKER.fullmatch, self.markers("\n".join(self.texts)))
        markers = dict.fromkeys([*self.markers("\n".join(self._plain_texts)), *round_tools])
        return [marker for marker in markers if marker not in self._loaded.description.vocab]

    @cached_property
    def turn_ends(self) -> list[str]:
        """The markers that follow the assistant's words. A model that writes one of them has ended its turn.

        Some templates end the last turn in another way than the earlier ones, or not at all.
        """
        text = next((text for text in self.texts if all(answer in text for answer in _ANSWERS)), "")
        earlier = self.markers(text.partition(_ANSWERS[0])[2].partition(_QUESTIONS[1])[0])
        last = self.markers(text.rpartition(_ANSWERS[1])[2])
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(last, earlier, strict=False))
        return [marker for marker, _ in shared] or last[:1] or earlier[:1]

    @property
    def end_of_turn(self) -> str | None:
        """The token on which generation must stop: the eos if that ends a turn, or else the last token that does."""
        description = self._loaded.description
        tokens = [marker for marker in self.turn_ends if marker in description.vocab]
        eos = description.roles.get("eos")
        return eos if eos in tokens else next(reversed(tokens), None)

    @property
    def starts_with_bos(self) -> bool:
        bos = self._loaded.description.roles.get("bos")
        return bool(bos) and any(text.startswith(bos or "") for text in self.texts)

    def faults(self) -> Iterator[ChatFault]:
        """All that is wrong with the template, for a build and for `verify` alike. The gravest comes first."""
        roles = self._loaded.description.roles
        with suppress(TemplateSyntaxError):  # which is a failure
            for role in written_roles(self.template or ""):
                if role not in roles:
                    yield ChatFault("no token", f"writes `{role}_token`, and the tokenizer has none", role)
        if self.failure:
            yield ChatFault("fails", f"fails on a short conversation: {shortened(self.failure, 200)}", self.failure)
            return
        if not any(question in text for question in _QUESTIONS for text in self.texts):
            yield ChatFault("drops", "leaves out what the user says, if a message's `content` is plain text")
            return
        if markers := [marker for marker in self.split_markers if marker not in self._known]:
            what = f"writes what looks like a special token, but is split up as text: {listing(markers)}"
            yield ChatFault("markers", what)
        if (failure := self._chats[-1].failure) and "tools" in (self.template or ""):
            yield ChatFault("tools", f"fails on a conversation with a tool: {shortened(failure, 200)}")
        pairs = zip(self._chats[:-1:2], self._chats[1::2], strict=True)
        if any(prompt.text and turn.text and not turn.text.startswith(prompt.text) for prompt, turn in pairs):
            yield ChatFault("prompt", "writes a generation prompt that is not the start of the assistant's turn")
        for role in ("bos", "eos"):
            if self._has_twice(role, add_special_tokens=False):
                yield ChatFault("written twice", f"writes {roles[role]} twice", role)
            elif self._has_twice(role, add_special_tokens=True):
                what = f"writes {roles[role]}, which the tokenizer adds too, so its text, once tokenized, has it twice"
                yield ChatFault("added twice", what, role)

    def _has_twice(self, role: str, add_special_tokens: bool) -> bool:
        description = self._loaded.description
        twice = [description.vocab.get(description.roles.get(role, ""))] * 2
        rows = self._loaded.encode(self.texts, add_special_tokens).ids
        return any((ids[:2] if role == "bos" else ids[-2:]) == twice for ids in rows)
