"""One machine's panes, and the one path by which text reaches them."""

import re
import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from bot.clock import Clock
from bot.domain.agents import NOTHING_WRITTEN, AgentState, Delivery, Mark, Session, Sighting, Tokens, Turn
from bot.domain.authorization.agent_checks import not_ready, session_change
from bot.domain.errors import Kind, Refusal, invalid
from bot.terminals.harnesses.records import Recent
from bot.terminals.protocol import PANE_CHANGED, Harness, Host, Multiplexer, Pane
from bot.terminals.running_agent import Limits, RunningAgent, agent_in

RECEIPT_SECONDS = 6.0
POOL_RECEIPT_SECONDS = 20.0  # a pool's agents start together, as after a restart, and are then slow to react
RESET_SECONDS = 20.0
TURNS_REMEMBERED = 1024
_TRANSCRIPT_SECONDS = 3.0
_QUIET_SECONDS = 0.5  # how long a reset that shows no new conversation must leave the agent idle
_LOOKS_BEFORE_A_PASTE = 3
_KEYS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")  # a terminal acts on these, even inside a paste


class Panes:
    """The agents in the panes of one multiplexer."""

    def __init__(
        self, name: str, host: Host, multiplexer: Multiplexer, harnesses: Mapping[str, Harness], clock: Clock
    ) -> None:
        self.name = name
        self.host = host
        self.multiplexer = multiplexer
        self.harnesses = harnesses
        self._clock = clock
        self._limits = Limits()
        self._lock = threading.Lock()
        self._typing: set[str] = set()
        self._turns_on_screen: Recent[Turn] = Recent(TURNS_REMEMBERED)  # those that only a screen has witnessed
        self._environments: Recent[Mapping[str, str]] = Recent()  # they lead to an agent's records after it has gone

    def sightings(self) -> list[Sighting]:
        """Return a sighting of the agent in each pane that has one."""
        return [found.sighting for pane in self.multiplexer.panes() if (found := self._agent_in(pane))]

    def look(self, targets: Sequence[str]) -> dict[str, RunningAgent]:
        """Return the agent at each of these targets. A target with no agent is left out."""
        panes = self.multiplexer.find(targets)
        return {target: found for target, pane in panes.items() if (found := self._agent_in(pane))}

    def same(self, session: Session) -> RunningAgent:
        """Take a fresh look at the session's pane, and refuse unless it still shows that session."""
        if not (found := self.look([session.agent_id]).get(session.agent_id)):
            raise Refusal(Kind.AGENT_NOT_FOUND, f"No agent is running in {session.address}.", "Start it there again.")
        if change := session_change(session, found.sighting.session):
            raise Refusal.of(change)
        life = session.agent_id, session.process
        if found.sighting.session.conversation and found.process.probed and not self._environments.get(life):
            self._environments.put(life, self.host.environ(found.process.pid))
        return found

    def count_tokens(self, session: Session) -> Tokens | None:
        """Return the tokens of the session's conversation so far, also if its program has exited. None if unknown."""
        conversation, harness = session.conversation, self.harnesses.get(session.harness)
        with suppress(Refusal):
            conversation = self.same(session).sighting.session.conversation
        env = self._environments.get((session.agent_id, session.process))
        return harness.count_tokens(self.host, env, conversation) if harness and env and conversation else None

    def send(self, sighting: Sighting, text: str, mark: Mark) -> Delivery:
        """Type the text once, and wait for a receipt. A Refusal means that nothing was written."""
        with self._keyboard(sighting.session):
            before, delivery = self._submit(sighting, text, starts_turn=True)
            session = before.sighting.session
            if delivery and delivery.outcome in NOTHING_WRITTEN:
                return delivery
            if delivery and delivery.receipt == "state":
                self._turns_on_screen.put(_turn_key(session, mark), Turn(receipt="state"))
            seconds = _choose_wait_for_receipt(before, delivery)
            try:
                for _ in self._poll_for(seconds):
                    if receipt := self.turn(session, text, mark).receipt:
                        return Delivery(outcome="delivered", receipt=receipt)
            except Refusal as refusal:
                return delivery or Delivery(outcome="unknown_delivery", detail=f"After the text was typed: {refusal}")
            detail = f"The text was typed, and no turn that took all of it was seen in {seconds:g} s."
            return delivery or Delivery(outcome="agent_prompt_stalled", detail=detail)

    def turn(self, session: Session, text: str, mark: Mark) -> Turn:
        """Return what has come of the text since the mark.

        A screen forgets that it showed work, so that is remembered here. Once such an agent is back at its prompt,
        the turn is over.
        """
        found, key = self.same(session), _turn_key(session, mark)
        turn = found.turn(text, mark)
        if turn.receipt == "state":
            return self._turns_on_screen.put(key, turn)
        if turn.receipt:
            self._turns_on_screen.forget(key)
        elif earlier := self._turns_on_screen.get(key):
            return Turn(receipt="state", ended=earlier.ended or found.awaits_prompt, reply=earlier.reply)
        return turn

    def reply(self, session: Session, text: str, mark: Mark) -> str | None:
        """Return the reply of a turn that has ended. An agent can show its prompt before its transcript has that."""
        for _ in self._poll_for(_TRANSCRIPT_SECONDS):
            turn = self.turn(session, text, mark)
            if not session.conversation or (turn.ended and turn.receipt != "state"):
                break
        return turn.reply

    def reset(self, sighting: Sighting) -> Sighting:
        """Give the agent a fresh context, and return a sighting of it there."""
        session, harness = sighting.session, self.harnesses.get(sighting.session.harness)
        if not harness or not (command := harness.reset):
            raise invalid(
                f"`{session.harness}` has no way to reset.", f"Set `reset` under [harnesses.{session.harness}]."
            )
        with self._keyboard(session):
            before, delivery = self._submit(sighting, command, starts_turn=False)
            if delivery:
                kind = delivery.outcome if delivery.outcome in NOTHING_WRITTEN else Kind.COMMAND_FAILED
                message = f"The agent in {session.address} could not be reset: {delivery.detail}"
                raise Refusal(Kind(kind), message, "Look at its pane.")
            self.multiplexer.wait(before.pane, RESET_SECONDS)
            return self._await_new_conversation(before.sighting.session)

    def _agent_in(self, pane: Pane) -> RunningAgent | None:
        return agent_in(self.name, self.host, pane, self.harnesses, self._limits, self._clock)

    @contextmanager
    def _keyboard(self, session: Session) -> Iterator[None]:
        """Keep every other send of this process out of the session's pane."""
        with self._lock:
            if session.agent_id in self._typing:
                raise Refusal(Kind.BUSY, f"Another send holds {session.address}.", "Try again when it is over.")
            self._typing.add(session.agent_id)
        try:
            yield
        finally:
            self._typing.remove(session.agent_id)

    def _submit(self, sighting: Sighting, text: str, *, starts_turn: bool) -> tuple[RunningAgent, Delivery | None]:
        """Take the last look, and paste. A Refusal means that nothing was written."""
        if not text.strip() or _KEYS.search(text):
            raise invalid("The text is empty or holds a control character.", "Draft it again.")
        for _ in range(_LOOKS_BEFORE_A_PASTE):
            found = self.same(sighting.session)
            reason = not_ready(sighting.session.address, found.sighting)
            if reason and not _is_stopped_as_expected(sighting, found, starts_turn=starts_turn):
                raise Refusal.of(reason)
            typable = found.typable(text)
            try:
                delivery = self.multiplexer.prompt(found.pane, typable, starts_turn=starts_turn)
            except Refusal as refusal:
                delivery = Delivery(outcome="unknown_delivery", detail=str(refusal))
            if delivery is not PANE_CHANGED:
                break
        return found, delivery

    def _await_new_conversation(self, old: Session) -> Sighting:
        any_conversation = old.model_copy(update={"conversation": None})
        ready_since = None
        for elapsed in self._poll_for(RESET_SECONDS):
            seen = self.same(any_conversation).sighting
            if not seen.state.ready or (old.conversation and seen.session.conversation == old.conversation):
                ready_since = None
                continue
            if ready_since is None:
                ready_since = elapsed
            if (old.conversation and seen.session.conversation) or elapsed - ready_since >= _QUIET_SECONDS:
                return seen
        message = f"The agent in {old.address} was not idle in a new conversation {RESET_SECONDS:g} s after its reset."
        raise Refusal(Kind.AGENT_STATE_UNKNOWN, message, "Look at its pane, and bring it back to an empty prompt.")

    def _poll_for(self, seconds: float) -> Iterator[float]:
        """Yield the seconds that have passed: at once, and then ever less often until `seconds` are over.

        Most agents react at once, and some turns last a few milliseconds.
        """
        start = self._clock.monotonic()
        yield 0
        while (elapsed := self._clock.monotonic() - start) < seconds:
            self._clock.sleep(min(0.002 + elapsed / 10, 0.2))
            yield self._clock.monotonic() - start


def _choose_wait_for_receipt(agent: RunningAgent, delivery: Delivery | None) -> float:
    """A multiplexer that gives an outcome has done the waiting, though Herdr's 5 s are too few for a pool."""
    if agent.is_in_a_pool and (not delivery or delivery.outcome == "agent_prompt_stalled"):
        return POOL_RECEIPT_SECONDS
    return 0 if delivery else RECEIPT_SECONDS


def _turn_key(session: Session, mark: Mark) -> Hashable:
    return session.agent_id, session.process, mark.get("marked_at")


def _is_stopped_as_expected(expected: Sighting, found: RunningAgent, *, starts_turn: bool) -> bool:
    """Say whether the caller knew of the fault or limit that the agent still shows, and so means to type past it."""
    seen = found.sighting
    if expected.fault or seen.fault:
        return expected.fault is seen.fault
    return starts_turn and expected.state is seen.state is AgentState.LIMITED and not found.shown.occupied
