"""The demo's first task: messages to a shop. A language model wrote the templates for them."""

import numpy as np
import pandas as pd

NAMES = """\
# Made-up messages to a shop, each on one topic. `other` is for those that fit no name.
label topic in {delivery, refund, account, faulty, other}
input message text
"""
DESCRIPTIONS = """\
about topic = account: "cannot log in, password, profile settings, emails"
about topic = faulty: "the product is broken, damaged or does not work"
"""
HEURISTICS = """\
soft: message contains {"parcel", "courier", "tracking"} -> topic = delivery
soft: message contains {"money back", "refund", "charged"} -> topic = refund
soft: message contains {"password", "log in"} -> topic = account
soft: message matches "broken|crack|stopped working" -> topic = faulty
soft: message contains "please" -> topic = refund
"""
SHARES = """\
expect 40%: topic = delivery
expect 5%: topic = account
"""

_TRAINING_ROWS, _TEST_ROWS = 1000, 300
_INBOX_ROWS, _INBOX_LABELS = 600, 160
_TOPICS = {"delivery": 0.42, "refund": 0.2, "account": 0.06, "faulty": 0.12, "other": 0.2}
_ITEMS = "kettle lamp backpack blender tent router chair watch speaker printer heater camera"
_DAYS = ["on Monday", "last week", "ten days ago", "yesterday", "in March", "at the weekend"]
_OPENINGS = [
    "",
    "",
    "",
    "Hi. ",
    "Hello, ",
    "Good morning. ",
    "Sorry to bother you, but ",
    "Urgent: ",
]
_ENDINGS = [
    "",
    "",
    "",
    " Thanks.",
    " Please help.",
    " Please reply soon.",
    " Not happy.",
    " Cheers!",
]
_TEMPLATES = {
    "delivery": """
        Where is my parcel? It left your depot {day}.
        The courier left no card, and I have no {item}.
        The tracking page has not changed since it was scanned {day}.
        I ordered a {item} {day} and am still waiting for it.
        When will the {item} get here?
        Can you send the {item} to my office instead?
        Your driver took the box to the wrong street.
        It says delivered, but there is nothing on my doorstep.
        Do you ship to the islands, and how long does it take?
        Nobody is home on Friday. Could the {item} come on Saturday?
        I was charged for express, and the {item} has still not turned up.
        The {item} seems to be stuck at customs.
    """,
    "refund": """
        I want my money back for the {item}.
        I sent the {item} back {day}. When do I get the refund?
        I was charged twice for one {item}.
        You took 80 from my card, and the {item} costs 60.
        I changed my mind about the {item}. How do I return it?
        I cancelled {day}, but my bank shows no repayment.
        Could I have cash rather than a voucher for the {item} that I returned?
        The {item} is cheaper now. Will you pay me the difference?
        The courier picked up my return {day}. When will I be reimbursed?
        The discount code was ignored, so you owe me ten percent.
    """,
    "account": """
        I forgot my password.
        I have not been able to log in since you updated the site {day}.
        How do I change the email address on my profile?
        The code that you text me is always rejected.
        Delete all the data that you hold on me.
        Stop sending me your newsletter.
        It says that I am locked out after too many tries.
        Somebody else has been using my username.
        The reset link is broken, so I cannot sign in.
    """,
    "faulty": """
        The {item} was broken when I opened the box.
        There is a crack down the side of the {item}.
        My {item} stopped working {day}.
        The {item} smells of burning after a few minutes.
        A part came off the {item} the first time that I used it.
        The {item} rattles, and something is loose inside.
        The parcel came {day}, but the {item} is dented and useless.
        Two screws are missing from the {item}, and it wobbles.
        The {item} that I got {day} has already fallen apart.
        Is it normal for the {item} to leak?
    """,
    "other": """
        Are you hiring? I have worked in retail for years.
        I applied for the sales job {day}, and would love an interview.
        Do you offer summer jobs for students?
        Is your shop in town open on Sundays?
        What are the opening hours of your shop at Easter?
        Is there parking near your shop?
        I write for a local paper. Could I interview your founder?
        Would you sponsor our children's football team?
        Our agency can double your followers in a month.
        Happy holidays to all of your staff!
    """,
}


def tables(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table of messages with no labels, and a labelled test table."""
    random = np.random.default_rng(seed)
    topics = random.choice([*_TOPICS], _TRAINING_ROWS + _TEST_ROWS, p=[*_TOPICS.values()])
    table = pd.DataFrame({"message": [_message(each, random) for each in topics], "topic": topics})
    return table[:_TRAINING_ROWS].drop(columns="topic"), table[_TRAINING_ROWS:]


def inbox(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Four weeks of messages, with a bad batch of goods in the third. And some random labels."""
    random = np.random.default_rng(seed)
    days = np.sort(random.integers(0, 28, _INBOX_ROWS))
    topics = random.choice([*_TOPICS], len(days), p=[*_TOPICS.values()])
    topics[(days // 7 == 2) & (random.random(len(days)) < 0.4)] = "faulty"
    table = pd.DataFrame(
        {
            "ticket": [f"T{number}" for number in range(1000, 1000 + len(days))],
            "received": np.datetime64("2025-03-03") + days,
            "message": [_message(each, random) for each in topics],
        }
    )
    labels = table[["ticket"]].assign(topic=topics, picked="random")
    return table, labels.sample(_INBOX_LABELS, random_state=seed)


def _message(topic: str, random: np.random.Generator) -> str:
    template = random.choice(_TEMPLATES[topic].strip().splitlines()).strip()
    body = template.format(item=random.choice(_ITEMS.split()), day=random.choice(_DAYS))
    return f"{random.choice(_OPENINGS)}{body}{random.choice(_ENDINGS)}"
